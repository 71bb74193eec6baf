//! A relay, fed with the lines that NCCL and a starting rank write.

use super::*;

const CHANNEL: &str =
    "node1:71:93 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0";
const WARNING: &str = "node1:71:93 [0] misc/ibvwrap.cc:49 NCCL WARN Call to ibv_reg_mr failed";

/// What a relay reports for `lines`, after each of which so many seconds pass.
fn reports(hides_nccl_info: bool, lines: Vec<(Line, u64)>) -> Vec<Body> {
    let (reports, mut heard) = mpsc::unbounded_channel();
    let timeouts = Timeouts { start: Duration::from_secs(50), hang: Duration::from_secs(10) };
    let reporter = Reporter { attempt: 1, rank: 0, reports };
    let mut relay = Relay::new(reporter, mpsc::unbounded_channel().0, timeouts, hides_nccl_info);
    for (line, seconds) in lines {
        relay.hear(line);
        (0..seconds).for_each(|_| relay.tick(Duration::from_secs(1)));
    }
    std::iter::from_fn(|| heard.try_recv().ok()?.body).collect()
}

#[test]
fn nccls_warnings_and_transport_are_reported_and_its_other_lines_only_on_request() {
    let lines = || [CHANNEL, WARNING].map(|line| (Line::Printed(line.into()), 0)).into();
    let transport = Body::Transport("sockets".into());
    let [channel, warning] = [CHANNEL, WARNING].map(|line| Body::Log(line.into()));
    assert_eq!(reports(true, lines()), [transport.clone(), warning.clone()]);
    assert_eq!(reports(false, lines()), [transport, channel, warning]);
}

#[test]
fn a_start_may_take_any_time_while_it_advances_and_is_named_when_it_does_not() {
    let message = |message: FromRank| Line::Message(json(&message));
    let starting = |doing: &str| message(FromRank::Starting(doing.into()));
    let chatter = || Line::Printed("node1:71:93 [0] NCCL INFO Connected all rings".into());
    let slow = vec![
        (starting("reading its data"), 49),
        (message(FromRank::Pulse), 49),
        (starting("opening its device"), 49),
        (chatter(), 49),
        (message(FromRank::Started), 9),
        (chatter(), 1),
    ];
    assert_eq!(reports(true, slow), [Body::StalledSecs(10)]);
    let warning = "warning: stuck for 50 s while reading its data; see --start-timeout";
    let stuck = reports(true, vec![(starting("reading its data"), 99)]);
    assert_eq!(stuck, [Body::Log(warning.into()), Body::StalledSecs(50)]);
}
