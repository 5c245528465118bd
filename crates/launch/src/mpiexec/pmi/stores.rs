//! This host's copy of what each world's ranks had put by their last fence, so that the root is spared their gets.

use std::collections::{BTreeMap, HashMap};

use tutti_boot::wire::Message;

#[derive(Default)]
pub struct Stores(BTreeMap<u32, HashMap<String, String>>);

impl Stores {
    pub fn extend(&mut self, world: u32, entries: impl IntoIterator<Item = (String, String)>) {
        self.0.entry(world).or_default().extend(entries);
    }

    pub fn forget(&mut self, world: u32) {
        self.0.remove(&world);
    }

    /// The reply to a request of a rank of `world`, if it is a get and the value is here.
    pub fn answer(&self, world: u32, request: &Message) -> Option<Message> {
        let key = request.field("key").filter(|_| request.command() == Some("get"))?;
        Some(Message::new("get_result").with("rc", 0).with("value", self.0.get(&world)?.get(key)?))
    }
}
