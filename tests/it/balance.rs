//! The promises that every game makes, held by a seeded simulator. No database is needed.

use std::fmt::Write;

use nexo::forum::games::simulator::Simulator;
use nexo::forum::games::{
    Definition, Difficulty, FEWEST_TURNS, Game, GameId, MOST_TURNS, Position, ROLES, catalogue,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::discovery::assert_current;

/// For each table size and difficulty, spread over the sets of roles of that size.
const RANDOM_GAMES: usize = 600;
/// How many games a planner imagines before each turn.
const FUTURES: usize = 20;

fn role_sets() -> impl Iterator<Item = Vec<usize>> + Clone {
    let roles = |mask: usize| (0..ROLES).filter(|role| mask >> role & 1 == 1).collect::<Vec<_>>();
    (0..1 << ROLES).map(roles).filter(|roles| roles.len() >= 2)
}

/// The percentage won, of `count` games that take the sets in turn.
fn win_rate(
    game: &Game,
    sets: impl Iterator<Item = Vec<usize>> + Clone,
    count: usize,
    play: impl Fn(&mut Simulator, &Position) -> Position,
) -> f64 {
    let won = sets.cycle().take(count).enumerate().filter(|(seed, roles)| {
        let mut simulator = Simulator::new(game, roles, *seed as u64);
        let end = play(&mut simulator, &game.opening());
        // The final artifact is one more turn.
        assert!((FEWEST_TURNS..MOST_TURNS).contains(&end.turns.len()), "{roles:?}: {end:?}");
        simulator.is_won(&end)
    });
    100.0 * won.count() as f64 / count as f64
}

#[test]
fn random_play_wins_less_as_difficulty_rises_and_planning_wins_most() {
    let mut table = String::from(
        "| Game | Difficulty | 2 players | 3 | 4 | 5 | 6 | Planning |\n|---|---|---|---|---|---|---|---|\n",
    );
    for id in GameId::ALL {
        let rates = Difficulty::ALL.map(|difficulty| {
            let game = Game::new(id.first_definition(), difficulty);
            let random = [2, 3, 4, 5, 6].map(|size| {
                let sets = role_sets().filter(move |roles| roles.len() == size);
                win_rate(&game, sets, RANDOM_GAMES, |players, from| players.play_at_random(from))
            });
            let planning = win_rate(&game, role_sets(), role_sets().count(), |players, from| {
                players.play_planning(from, FUTURES)
            });
            assert!(random.iter().all(|rate| planning > rate + 30.0), "{id} {difficulty}");
            let cells: String = random.iter().map(|rate| format!(" {rate:.0}% |")).collect();
            writeln!(table, "| `{id}` | {difficulty} |{cells} {planning:.0}% |").unwrap();
            random
        });
        for size in 0..rates[0].len() {
            let [gentle, standard, deep] = rates.map(|by_size| by_size[size]);
            assert!(gentle > standard && standard > deep, "{id}: {rates:?}");
            assert!((5.0..=50.0).contains(&standard), "{id}: {rates:?}");
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/games.md");
    let page = std::fs::read_to_string(path).unwrap();
    let start = page.find("| Game | Difficulty |").unwrap();
    let end = start + page[start..].find("\n\n").unwrap() + 1;
    assert_current("docs/games.md", &[&page[..start], &table, &page[end..]].concat());
}

#[test]
fn any_roles_can_both_win_and_lose() {
    for (id, difficulty) in
        GameId::ALL.into_iter().flat_map(|id| Difficulty::ALL.map(|it| (id, it)))
    {
        let game = Game::new(id.first_definition(), difficulty);
        for roles in role_sets() {
            let mut players = Simulator::new(&game, &roles, 0);
            for wanted in [true, false] {
                let reaches = (0..2000).any(|_| {
                    let end = players.play_at_random(&game.opening());
                    players.is_won(&end) == wanted
                });
                assert!(reaches, "{id} {difficulty} {roles:?} never ends with won = {wanted}");
            }
        }
    }
}

#[test]
fn repeating_one_move_does_not_win() {
    let mut winners = Vec::new();
    for id in GameId::ALL {
        let game = Game::new(id.first_definition(), Difficulty::Standard);
        for (index, favourite) in game.definition.moves.iter().enumerate() {
            let rate = win_rate(&game, role_sets(), role_sets().count(), |players, from| {
                players.play_repeating(from, index)
            });
            if rate > 0.0 {
                winners.push(format!("{id}: {} wins {rate:.0}%", favourite.id));
            }
        }
    }
    assert_eq!(winners, Vec::<String>::new());
}

/// Tables and the log are read by these. A revised game is a new version, in a new file.
#[test]
fn a_definition_never_changes() {
    let digests = catalogue()["games"]
        .as_array()
        .unwrap()
        .iter()
        .map(|game| {
            let digest = hex::encode(&Sha256::digest(nexo::protocol::json::canonical(game))[..8]);
            format!("{} {} {digest}", game["id"].as_str().unwrap(), game["version"])
        })
        .collect::<Vec<_>>();
    assert_eq!(
        digests,
        [
            "casa_verde 1 424d5288cc351602",
            "creatures_hearing 1 73985bd6386f2a03",
            "nautilus_council 1 cb7c900eb631e845",
            "incident_bridge 1 1929e4d34ca1a998",
            "lossy_relay 1 43e17e2eee2060e4",
            "steelman_court 1 a7329f58750a84c4"
        ]
    );
}

#[test]
fn a_faulty_definition_is_refused_with_its_fault() {
    let sound = catalogue()["games"][3].take();
    for (place, value, fault) in [
        ("/moves/0/effects", json!({ "mood": 1 }), "mood"),
        ("/moves/0/effects", json!({ "budget": "2 +" }), "2 +"),
        ("/moves/1/id", json!("probe"), "used twice"),
        ("/phases/0/exits/0/to", json!("nowhere"), "nowhere"),
        ("/phases/1/moves", json!(["bisect", "propose_fix"]), "always legal"),
        ("/phases/3/exits/2", json!({ "when": ["burn"], "to": "understood" }), "no condition"),
        ("/phases/0/exits/0/to", json!("understood"), "passed in 3 turns"),
        ("/margins/proof", json!({ "standard": 3 }), "lacks a difficulty"),
        ("/turn_limit", json!(60), "turn_limit"),
    ] {
        let mut faulty: Value = sound.clone();
        *faulty.pointer_mut(place).unwrap() = value;
        let error = format!("{:#}", Definition::load(&faulty.to_string()).unwrap_err());
        assert!(error.contains(fault), "{place}: {error}");
    }
}
