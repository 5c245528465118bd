//! Messages whose receivers do not know their lengths. Each starts with its length, and a long one goes in two parts.

use super::Call;
use super::call::Pending;
use crate::Result;

const PREFIX: usize = size_of::<usize>();
/// The longest first part.
const HEAD: usize = 4096;

/// The parcels that a rank has sent. Sending one never waits, so all ranks may send before they receive.
#[derive(Default)]
pub struct Parcels<'a>(Vec<Pending<'a>>);

impl<'a> Parcels<'a> {
    /// Sends a copy of `bytes` to rank `to` of the communicator.
    pub fn send(&mut self, call: &'a Call, bytes: &[u8], to: u32) -> Result<()> {
        let parcel = call.scratch(PREFIX + bytes.len())?;
        parcel.write(0, &bytes.len().to_ne_bytes());
        parcel.write(PREFIX, bytes);
        let head = parcel.len().min(HEAD);
        self.0.push(call.send(&parcel.slice(0, head), to));
        self.0.extend((parcel.len() > head).then(|| call.send(&parcel.slice(head, parcel.len() - head), to)));
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        for part in self.0 {
            part.await?;
        }
        Ok(())
    }
}

/// Adds the next parcel from rank `from` of the communicator to `bytes`.
pub async fn receive(call: &Call, from: u32, bytes: &mut Vec<u8>) -> Result<()> {
    call.scoped(async {
        let head = call.scratch(HEAD)?;
        let (received, mut len) = (call.recv_up_to(&head, from).length().await?, Vec::new());
        if received < PREFIX {
            crate::fail!(Other, "rank {from} is in another kind of collective call");
        }
        super::append(&mut len, &head.slice(0, PREFIX));
        super::append(bytes, &head.slice(PREFIX, received - PREFIX));
        if let left @ 1.. = bytemuck::pod_read_unaligned::<usize>(&len).saturating_sub(received - PREFIX) {
            let rest = call.scratch(left)?;
            call.recv(&rest, from).await?;
            super::append(bytes, &rest);
        }
        Ok(())
    })
    .await
}
