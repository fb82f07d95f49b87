//! Redo of files that an undo has written from the store or renamed.

use std::os::unix::fs::MetadataExt;

use cairn_protocol::UnrevertSession;
use cairn_testkit::Step;

use super::MECHANISMS;

#[tokio::test]
async fn a_redo_keeps_a_file_as_the_only_copy_only_if_the_undo_moved_it() {
    let cases =
        [("cp b a; printf new > b", "new"), ("cat b > a; rm b; printf new > b", "new"), ("mv b a", "content of b")];
    for (command, expected) in cases {
        for &mechanism in MECHANISMS {
            let files = [("a", "content of a"), ("b", "content of b")];
            let bench = mechanism.bench(&files, [vec![Step::bash(command)]]).await;
            bench.undo(&bench.turn("Go").await).await;
            bench.world.write("a", "mine");
            let report = bench.redo().await;
            assert_eq!(bench.files(["a", "b"]), ["mine", expected], "{command}: {report:?}");
        }
    }
}

#[tokio::test]
async fn a_redo_links_to_a_file_that_an_undo_or_redo_has_written_anew() {
    for commands in [["printf 2 > new; mv new a", "ln a b"], ["printf 2 > a", "ln a b"]] {
        for (&mechanism, one_turn) in MECHANISMS.iter().flat_map(|it| [(it, true), (it, false)]) {
            let bench = mechanism.bench(&[("a", "1")], commands.map(|it| vec![Step::bash(it)])).await;
            let turns = [bench.turn("One").await, bench.turn("Two").await];
            for round in 1..=2 {
                for turn in turns.iter().rev() {
                    bench.undo(turn).await;
                }
                assert_eq!(bench.files(["a", "b"]), ["1", "-"]);
                if one_turn {
                    bench.engine.unrevert(&bench.id, UnrevertSession::ONE_TURN).await.unwrap();
                }
                bench.redo().await;
                assert_eq!(bench.files(["a", "b"]), ["2", "2"]);
                let [a, b] = ["a", "b"].map(|name| bench.world.path(name).metadata().unwrap().ino());
                assert_eq!(a, b, "{commands:?}, one turn first: {one_turn}, round {round}");
            }
        }
    }
}

#[tokio::test]
async fn a_redo_links_a_name_that_was_the_files_last_when_a_later_turn_replaced_it() {
    for first in ["ln -f b a", "ln -f b a; printf 2 >> a"] {
        for &mechanism in MECHANISMS {
            let turns = [first, "printf 3 > new; mv new b", "printf 4 > new; mv new a"].map(|it| vec![Step::bash(it)]);
            let bench = mechanism.bench(&[("a", "0"), ("b", "1")], turns).await;
            let turns = [bench.turn("One").await, bench.turn("Two").await, bench.turn("Three").await];
            for turn in turns.iter().rev() {
                bench.undo(turn).await;
            }
            bench.engine.unrevert(&bench.id, UnrevertSession::ONE_TURN).await.unwrap();
            let [a, b] = ["a", "b"].map(|name| bench.world.path(name).metadata().unwrap().ino());
            assert_eq!(a, b, "{first}");
        }
    }
}
