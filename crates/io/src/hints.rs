//! The hints that steer a file. A value that makes no sense is ignored, as the standard allows.

use tutti_core::Info;

use crate::Direction;
use crate::collective::Policy;
use crate::disk::{Striping, System};

const POLICY: &str = "tutti_cb_policy";
/// Whatever is asked for, no buffer is larger.
const LARGEST: u64 = 1 << 30;

#[derive(Clone, Copy, Default, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Switch {
    #[default]
    Automatic,
    Enable,
    Disable,
}

/// The hints for reading, or those for writing.
#[derive(Clone, Copy)]
pub struct OneWay {
    pub aggregate: Switch,
    pub sieve: Switch,
    pub buffer_size: u64,
}

#[derive(Clone, Copy)]
pub struct Hints {
    /// `None` leaves the choice to each call.
    pub policy: Option<Policy>,
    pub aggregators: u64,
    pub buffer_size: u64,
    pub striping: Striping,
    read: OneWay,
    write: OneWay,
}

impl Hints {
    /// Buffers for a local file stay in the second cache. Others are worth a round trip to a server.
    pub fn new(system: System, nodes: u64) -> Self {
        let (buffer_size, own_size) = if system == System::Local { (256 << 10, 1 << 20) } else { (4 << 20, 4 << 20) };
        let way = OneWay { aggregate: Switch::Automatic, sieve: Switch::Automatic, buffer_size: own_size };
        Self { policy: None, aggregators: nodes, buffer_size, striping: Striping::default(), read: way, write: way }
    }

    /// The hints that [`Self::to_info`] gave `info`. Nothing of them depends on the rank that calls this.
    pub fn from_info(info: &Info, ranks: u32) -> Self {
        Self::new(System::Other, 1).with(info, ranks)
    }

    pub fn of(&self, direction: Direction) -> OneWay {
        if direction == Direction::Read { self.read } else { self.write }
    }

    fn numbers(&mut self) -> [(&'static str, &mut u64); 6] {
        [
            ("cb_nodes", &mut self.aggregators),
            ("cb_buffer_size", &mut self.buffer_size),
            ("ind_rd_buffer_size", &mut self.read.buffer_size),
            ("ind_wr_buffer_size", &mut self.write.buffer_size),
            ("striping_unit", &mut self.striping.unit),
            ("striping_factor", &mut self.striping.factor),
        ]
    }

    fn switches(&mut self) -> [(&'static str, &mut Switch); 4] {
        [
            ("romio_cb_read", &mut self.read.aggregate),
            ("romio_cb_write", &mut self.write.aggregate),
            ("romio_ds_read", &mut self.read.sieve),
            ("romio_ds_write", &mut self.write.sieve),
        ]
    }

    /// These hints with those of `info`, for a file of `ranks`.
    pub fn with(mut self, info: &Info, ranks: u32) -> Self {
        for (key, number) in self.numbers() {
            let given = info.get(key).and_then(|text| text.trim().parse::<u64>().ok());
            *number = given.filter(|&given| given > 0).map_or(*number, |given| given.min(LARGEST));
        }
        for (key, switch) in self.switches() {
            *switch = info.get(key).and_then(|text| text.trim().parse().ok()).unwrap_or(*switch);
        }
        match info.get(POLICY).map(str::trim) {
            Some("automatic") => self.policy = None,
            given => self.policy = given.and_then(|name| name.parse().ok()).or(self.policy),
        }
        Self { aggregators: self.aggregators.min(ranks.into()), ..self }
    }

    pub fn to_info(mut self) -> Info {
        let mut info = Info::new();
        for (key, number) in self.numbers().into_iter().filter(|(_, number)| **number > 0) {
            info.set(key, &number.to_string());
        }
        for (key, switch) in self.switches() {
            info.set(key, &switch.to_string());
        }
        info.set(POLICY, self.policy.map_or("automatic", <&str>::from));
        info
    }
}
