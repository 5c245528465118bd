//! Which of libfabric's providers and domains a rank tries, and in what order.

use std::cmp::Reverse;

use tutti_sys::machine::NetworkCard;

use super::Options;
use crate::tcp::Reach;

/// The providers that drive a network faster than the kernel's TCP can, best first.
const FAST: [&str; 5] = ["cxi", "efa", "opx", "psm2", "verbs"];

/// One way that libfabric has to reach other hosts.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// The provider with the layers on top of it, such as `verbs;ofi_rxm`.
    pub stack: String,
    pub domain: String,
}

impl Offer {
    fn provider(&self) -> &str {
        self.stack.split(';').next().unwrap_or_default()
    }

    /// Its place among the fast ones. `ofi_rxd` does in software what makes a network reliable.
    fn place(&self) -> Option<usize> {
        FAST.iter().position(|&fast| fast == self.provider() && !self.stack.contains("ofi_rxd"))
    }

    pub fn is_fast(&self) -> bool {
        self.place().is_some()
    }

    /// Whether a card moves what has been posted, and sends it again if need be, with no further call.
    pub fn is_hardware(&self) -> bool {
        self.is_fast() && ["cxi", "verbs"].contains(&self.provider())
    }

    /// The shortest message that is worth registering. `efa` keeps no registration for a next time.
    pub fn shortest_read(&self) -> usize {
        if self.provider() == "efa" { 1 << 20 } else { 0 }
    }

    /// The most that one frame carries. Over `verbs`, more than 16 KiB would take a rendezvous; over a socket, each frame
    /// takes a system call.
    pub fn slot_bytes(&self) -> usize {
        if self.provider() == "tcp" { 68 << 10 } else { 16 << 10 }
    }

    /// How many receives are kept posted. They are used in turn, so few stay in the cache, and a socket keeps what has none.
    pub fn receive_slots(&self) -> usize {
        if self.stack == "tcp" { 2 } else { 48 }
    }

    fn card<'a>(&self, cards: &'a [NetworkCard]) -> Option<&'a NetworkCard> {
        // Some providers add a suffix such as `-rdm`.
        cards.iter().find(|card| {
            self.domain.strip_prefix(&card.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
        })
    }
}

/// The places in `offers` of those that will do, best first.
///
/// Speed counts before nearness, since a slower card is likely to be on another network, which the peers will not take.
/// A host's ranks share out the cards that are equally good.
pub fn order(offers: &[Offer], options: &Options, cards: &[NetworkCard], own_cpus: &[usize]) -> Vec<usize> {
    let rank = |offer: &Offer| {
        let card = offer.card(cards);
        let mut names = card.iter().flat_map(|card| card.interfaces.iter().chain([&card.name])).chain([&offer.domain]);
        let is_named = names.any(|name| options.interfaces.split(',').any(|wanted| wanted.trim() == name));
        let is_near = card.is_some_and(|card| own_cpus.iter().any(|cpu| card.near_cpus.contains(cpu)));
        let (place, is_unwanted) = match offer.place() {
            Some(place) => (place, !is_named),
            None if options.only_fast || !is_named && !options.interfaces.is_empty() => return None,
            None => (
                FAST.len() + usize::from(offer.provider() != "tcp"),
                (offer.domain == "lo") != (options.reach == Reach::Machine),
            ),
        };
        Some((place, is_unwanted, Reverse(card.map_or(0, |card| card.speed)), !is_near))
    };
    let is_first = |&(index, offer): &(usize, &Offer)| !offers[..index].contains(offer);
    let mut ranked = Vec::from_iter(
        offers.iter().enumerate().filter(is_first).filter_map(|(index, offer)| Some((rank(offer)?, index))),
    );
    ranked.sort_unstable();
    let is_alike =
        |a: &(_, usize), b: &(_, usize)| a.0 == b.0 && offers[a.1].stack == offers[b.1].stack && offers[a.1].is_fast();
    ranked.chunk_by_mut(is_alike).for_each(|equals| equals.rotate_left(options.member % equals.len()));
    ranked.into_iter().map(|(_, index)| index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_share_out_the_nearest_of_the_fastest_cards() {
        let card = |(number, speed, cpu): (usize, u32, usize)| NetworkCard {
            name: format!("mlx5_{number}"),
            near_cpus: vec![cpu],
            speed,
            is_rdma: true,
            interfaces: vec![format!("ib{number}")],
        };
        let cards = [(0, 25, 0), (1, 200, 0), (2, 200, 0), (10, 200, 1)].map(card);
        let offer = |stack: &str, domain: &str| Offer { stack: stack.into(), domain: domain.into() };
        let mut offers = vec![offer("tcp", "eth0"), offer("verbs;ofi_rxd", "mlx5_1-dgram")];
        offers.extend(cards.iter().flat_map(|card| [(); 2].map(|()| offer("verbs;ofi_rxm", &card.name))));
        let tried = |interfaces, member, cpu| {
            let options = Options { interfaces, member, only_fast: true, ..Options::for_loopback() };
            Vec::from_iter(order(&offers, &options, &cards, &[cpu]).into_iter().map(|index| &offers[index].domain[5..]))
                .join(" ")
        };
        assert_eq!(tried("", 0, 0), "1 2 10 0");
        assert_eq!(tried("", 3, 0), "2 1 10 0");
        assert_eq!(tried("", 0, 1), "10 1 2 0");
        assert_eq!(tried("ib0", 0, 1), "0 10 1 2");
        assert_eq!(tried("mlx5_2", 0, 1), "2 10 1 0");
    }
}
