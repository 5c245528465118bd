//! Which node each rank is on.

use std::collections::HashMap;
use std::hash::Hash;
use std::iter;

/// A node, by its number in the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

/// The node of every rank, as a repeating pattern of runs: its size follows the nodes, not the ranks.
#[derive(Clone, Debug)]
pub struct NodeMap {
    runs: Vec<Run>,
    /// The number of ranks after which the runs start again.
    period: u32,
    size: u32,
    node_count: u32,
}

/// Consecutive ranks on one node, from the end of the previous run.
#[derive(Clone, Copy, Debug)]
struct Run {
    end: u32,
    node: u32,
}

impl NodeMap {
    /// Takes the node of each rank in turn. Nodes are numbered from 0 with no gaps.
    pub fn from_nodes(nodes: impl IntoIterator<Item = u32>) -> Self {
        let mut map = Self { runs: Vec::new(), period: 0, size: 0, node_count: 0 };
        for node in nodes {
            map.size += 1;
            map.node_count = map.node_count.max(node + 1);
            match map.runs.last_mut() {
                Some(run) if run.node == node => run.end = map.size,
                _ => map.runs.push(Run { end: map.size, node }),
            }
        }
        map.period = map.size;
        map
    }

    /// Takes any label for the node of each rank, and numbers the nodes in order of appearance.
    pub fn from_labels<L: Eq + Hash>(labels: impl IntoIterator<Item = L>) -> Self {
        let mut numbers = HashMap::new();
        Self::from_nodes(labels.into_iter().map(|label| {
            let next = numbers.len() as u32;
            *numbers.entry(label).or_insert(next)
        }))
    }

    /// Reads `(vector,(first node,nodes,ranks on each),...)`, which repeats until `size` ranks are placed.
    pub(crate) fn from_mapping(text: &str, size: u32) -> Option<Self> {
        let blocks = text.strip_prefix("(vector,(")?.strip_suffix("))")?.split("),(").map(|block| {
            let numbers: Vec<u32> = block.split(',').map(|number| number.parse().ok()).collect::<Option<_>>()?;
            let [first, nodes, ranks @ (1..)] = numbers[..] else { return None };
            Some((first..first.checked_add(nodes)?).flat_map(move |node| iter::repeat_n(node, ranks as usize)))
        });
        let blocks: Vec<_> = blocks.collect::<Option<_>>()?;
        let pattern = Self::from_labels(blocks.into_iter().flatten().take(size as usize));
        (pattern.period > 0).then_some(Self { size, ..pattern })
    }

    /// Writes the value of `PMI_process_mapping`. Readers repeat it, so it stops where the placement repeats.
    pub fn to_mapping(&self) -> String {
        let nodes: Vec<u32> = (0..self.size).map(|rank| self.node_of(rank).0).collect();
        let returns = (1..nodes.len()).filter(|&rank| nodes[rank] == nodes[0] && nodes[rank - 1] != nodes[0]);
        let period = returns.into_iter().find(|&period| nodes.starts_with(&nodes[period..])).unwrap_or(nodes.len());
        let mut blocks: Vec<[u32; 3]> = Vec::new();
        for run in nodes[..period].chunk_by(u32::eq) {
            match blocks.last_mut() {
                Some([first, count, ranks]) if *first + *count == run[0] && *ranks as usize == run.len() => *count += 1,
                _ => blocks.push([run[0], 1, run.len() as u32]),
            }
        }
        let blocks = blocks.iter().map(|[first, count, ranks]| format!(",({first},{count},{ranks})"));
        format!("(vector{})", String::from_iter(blocks))
    }

    /// The node that `rank` is on.
    pub fn node_of(&self, rank: u32) -> NodeId {
        debug_assert!(rank < self.size);
        let place = rank % self.period;
        NodeId(self.runs[self.runs.partition_point(|run| run.end <= place)].node)
    }

    /// How many nodes the job has.
    pub fn node_count(&self) -> u32 {
        self.node_count
    }

    /// All the job's nodes, in order.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.node_count).map(NodeId)
    }

    /// The lowest rank on `node`.
    pub fn first_on(&self, NodeId(node): NodeId) -> u32 {
        self.runs.iter().take_while(|run| run.node != node).last().map_or(0, |before| before.end)
    }

    /// The ranks on `node`, ascending.
    pub fn ranks_on(&self, NodeId(node): NodeId) -> Vec<u32> {
        let starts = iter::once(0).chain(self.runs.iter().map(|run| run.end));
        let own = starts.zip(&self.runs).filter(|(_, run)| run.node == node);
        let places: Vec<u32> = own.flat_map(|(start, run)| start..run.end).collect();
        let rounds = (0..self.size).step_by(self.period.max(1) as usize);
        rounds.flat_map(|base| places.iter().map(move |place| base + place)).filter(|&rank| rank < self.size).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mappings_place_every_rank() {
        let cases: [(&str, &[u32]); 5] = [
            ("(vector,(0,1,1))", &[0, 0, 0]),
            ("(vector,(0,2,2))", &[0, 0, 1, 1, 0]),
            ("(vector,(0,1,3),(1,2,1))", &[0, 0, 0, 1, 2, 0, 0]),
            ("(vector,(0,4000000000,2))", &[0, 0, 1]),
            ("(vector,(5,1,1),(2,1,1))", &[0, 1, 0]),
        ];
        for (text, nodes) in cases {
            let ranks = 0..nodes.len() as u32;
            for map in [NodeMap::from_mapping(text, ranks.end).unwrap(), NodeMap::from_nodes(nodes.iter().copied())] {
                assert_eq!(ranks.clone().map(|rank| map.node_of(rank).0).collect::<Vec<_>>(), nodes, "{text}");
                assert_eq!(map.node_count(), nodes.iter().max().unwrap() + 1, "{text}");
                for node in map.nodes() {
                    let expected: Vec<_> = ranks.clone().filter(|&rank| nodes[rank as usize] == node.0).collect();
                    assert_eq!((map.first_on(node), map.ranks_on(node)), (expected[0], expected), "{text}");
                }
            }
        }
    }

    #[test]
    fn any_placement_survives_as_a_mapping() {
        for code in 0..3u32.pow(7) {
            let map = NodeMap::from_labels((0..7).map(|rank| code / 3u32.pow(rank) % 3));
            let read = NodeMap::from_mapping(&map.to_mapping(), 7).unwrap();
            assert!((0..7).all(|rank| read.node_of(rank) == map.node_of(rank)), "{map:?}");
        }
        assert_eq!(NodeMap::from_nodes((0..1000).map(|rank| rank / 2 % 30)).to_mapping(), "(vector,(0,30,2))");
    }

    #[test]
    fn other_text_is_no_mapping() {
        for text in ["", "(vector)", "(vector,(0,0,1))", "(vector,(0,1,0))", "(vector,(0,1))", "(vector,[(0,1,1)]x2)"] {
            assert!(NodeMap::from_mapping(text, 4).is_none(), "{text}");
        }
    }
}
