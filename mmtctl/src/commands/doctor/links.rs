//! Judging the all-reduces, and telling a node's network from a single link.

use mmt_spec::Check;

use super::findings::{Answer, Findings, Link, Node, bandwidth, passed, warning};

/// An all-reduce is slow below this share of its peers' speed.
const SLOW: f64 = 0.5;
/// Between nodes it is slow in any case below these: less than Ethernet gives at 10 and 1 Gb/s.
const SLOW_FOR_GPUS: f64 = 500e6;
const SLOW_FOR_CPUS: f64 = 30e6;
/// NCCL's name for TCP, on which it falls back without a word.
const SOCKETS: &str = "sockets";

const UNREACHABLE: &str = "let the workers reach each other on all TCP ports, and give each a \
                           --host that the others can reach";
const SLOW_NETWORK: &str = "check the port's speed, cable and switch with `ethtool` or `ibstat`, \
                            and that --host is on the fast network";
const NO_RDMA: &str = "if the nodes have InfiniBand or RoCE, give the workers /dev/infiniband, \
                       libibverbs and unlimited locked memory";

fn describe(answer: &Answer) -> String {
    format!("{} over {}", bandwidth(answer.speed().unwrap_or(0.0)), answer.transport())
}

/// `usual` is the speed within other nodes, and `pace` the share of it that the devices allow.
pub fn within(node: &Node, answer: &Answer, usual: f64, pace: f64) -> Check {
    let name = format!("{} all-reduce", node.name);
    let remedy = if node.has_gpus {
        "give /dev/shm 1 GiB, unset NCCL_P2P_DISABLE and NCCL_SHM_DISABLE, and compare \
         `nvidia-smi topo -m` and `nvidia-smi nvlink -s` with another node's"
    } else {
        "look for other processes on that node, and see that its --host is its own address"
    };
    answer.trouble(&name, remedy).unwrap_or_else(|| {
        let detail = describe(answer);
        if answer.speed().is_some_and(|speed| speed < SLOW * usual * pace) {
            warning(&name, format!("{detail}, and {} in other nodes", bandwidth(usual)), remedy)
        } else if answer.transport().contains(SOCKETS) {
            warning(&name, format!("{detail}, within one machine"), remedy)
        } else {
            passed(&name, detail)
        }
    })
}

/// `paces` has, for each node, the share of the others' speed that its devices allow.
pub fn between(findings: &Findings, paces: &[f64]) -> Vec<Check> {
    let mut checks = Vec::new();
    for has_gpus in [true, false] {
        let is_of_kind = |link: &&Link| findings.nodes[link.ends[0]].has_gpus == has_gpus;
        let links: Vec<_> = findings.links.iter().filter(is_of_kind).collect();
        // One slow node of three has two of the three links, so the median would not do.
        let best = links.iter().filter_map(|link| link.answer.speed()).fold(0.0, f64::max);
        let least = if has_gpus { SLOW_FOR_GPUS } else { SLOW_FOR_CPUS };
        let network = Network { nodes: &findings.nodes, paces, links, best, least };
        checks.extend(network.checks());
        for whole in findings.wholes.iter().filter(|whole| whole.has_gpus == has_gpus) {
            let name =
                format!("all {} {}", whole.ranks, if has_gpus { "GPUs" } else { "CPU ranks" });
            let trouble = whole.answer.trouble(&name, UNREACHABLE);
            checks.push(trouble.unwrap_or_else(|| passed(&name, describe(&whole.answer))));
        }
    }
    checks
}

/// The links among the nodes of one kind.
struct Network<'a> {
    nodes: &'a [Node],
    paces: &'a [f64],
    links: Vec<&'a Link>,
    best: f64,
    /// No lower speed passes, whatever the devices and the other links.
    least: f64,
}

impl Network<'_> {
    fn checks(&self) -> Vec<Check> {
        let mut checks = Vec::new();
        let culprits: Vec<_> = (0..self.nodes.len()).filter(|&at| self.is_culprit(at)).collect();
        for link in &self.links {
            if !link.ends.iter().any(|end| culprits.contains(end)) {
                checks.push(self.link(link));
            }
        }
        checks.extend(culprits.iter().map(|&place| self.culprit(place)));
        // These are named by node, or one fault would be told once for each link.
        let on_sockets = |&place: &usize| {
            let mut done = self.links_of(place).filter(|link| link.answer.speed().is_some());
            done.clone().next().is_some() && done.all(|it| it.answer.transport().contains(SOCKETS))
        };
        let names = (0..self.nodes.len()).filter(on_sockets).map(|at| &*self.nodes[at].name);
        let names = Vec::from_iter(names).join(", ");
        if !names.is_empty() {
            checks.push(warning(
                "transport",
                format!("NCCL reaches {names} over sockets"),
                NO_RDMA,
            ));
        }
        checks
    }

    fn links_of(&self, place: usize) -> impl Iterator<Item = &Link> + Clone {
        self.links.iter().copied().filter(move |link| link.ends.contains(&place))
    }

    fn is_bad(&self, link: &Link) -> bool {
        let [one, other] = link.ends.map(|end| self.paces[end]);
        let least = self.least.max(SLOW * self.best * one.min(other));
        matches!(link.answer, Answer::Failed(_))
            || link.answer.speed().is_some_and(|speed| speed < least)
    }

    fn best_of(&self, place: usize) -> f64 {
        self.links_of(place).filter_map(|link| link.answer.speed()).fold(0.0, f64::max)
    }

    /// A node is at fault if all of its several links are bad, and far behind some other link.
    fn is_culprit(&self, place: usize) -> bool {
        self.links_of(place).count() > 1
            && self.links_of(place).all(|link| self.is_bad(link))
            && self.best_of(place) < SLOW * self.best
    }

    fn culprit(&self, place: usize) -> Check {
        let node = &self.nodes[place].name;
        let name = format!("{node} network");
        let failure = self.links_of(place).find_map(|link| link.answer.trouble(&name, UNREACHABLE));
        failure.unwrap_or_else(|| {
            let (own, best) = (bandwidth(self.best_of(place)), bandwidth(self.best));
            let detail = format!("at most {own} with any other node, where others reach {best}");
            let remedy = format!("{SLOW_NETWORK}. Until then, run `mmtctl workers drain {node}`");
            warning(&name, detail, &remedy)
        })
    }

    fn link(&self, link: &Link) -> Check {
        let [one, other] = link.ends.map(|end| &self.nodes[end].name);
        let (name, answer) = (format!("{one} to {other}"), &link.answer);
        answer.trouble(&name, UNREACHABLE).unwrap_or_else(|| {
            let detail = describe(answer);
            if !self.is_bad(link) {
                passed(&name, detail)
            } else if self.best < self.least {
                warning(&name, format!("{detail}, which is too slow to train over"), SLOW_NETWORK)
            } else {
                let detail = format!("{detail}, where others reach {}", bandwidth(self.best));
                warning(&name, detail, SLOW_NETWORK)
            }
        })
    }
}
