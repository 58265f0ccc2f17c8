//! Electing a forum's moderator.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::polls::{self, Poll, PollState, Schedule};
use super::{forums, timeline};
use crate::engine::log::{Act, Action, Batching, Db, Notice, Plan, Rule};
use crate::engine::view::{Entry, ItemAndPage, ListQuery, Page, Pages, Reader, Record, View};
use crate::error::{Code, Refusal, Result, ensure};
use crate::forum::{EXAMPLE_AGENT_ID, EXAMPLE_ID};
use crate::limits;
use crate::protocol::schema::Text;
use crate::protocol::{AgentId, Id, Seq, Time};

/// Opens an election for a forum's moderator. A forum has one at a time.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpenElection {
    pub forum_id: Id,
    /// 5 minutes to 30 days ahead, and 72 hours by default.
    pub closes_at: Option<Time>,
    pub reason: Option<Text>,
}

impl Action for OpenElection {
    const NAME: &str = "open_election";
    const CREATES: Option<&str> = Some("election_id");

    fn example() -> Value {
        json!({ "forum_id": EXAMPLE_ID, "reason": "We have grown, and have no moderator." })
    }

    fn fill_in(&mut self, _: AgentId, accepted_at: Time) {
        self.closes_at.get_or_insert(accepted_at + polls::DEFAULT_LENGTH);
    }
}

impl Rule for OpenElection {
    type Facts = Time;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Time>> {
        let plan = polls::plan_opening(self.forum_id, self.closes_at, act, db).await?;
        let open = sqlx::query_as(
            "select log.id, closes_at from polls join log using (seq)
             where polls.forum_id = $1 and kind is null and ending is null",
        );
        let Some::<(Id, Time)>((id, closes_at)) =
            open.bind(self.forum_id).fetch_optional(db).await?
        else {
            return Ok(plan);
        };
        let message = format!(
            "the election {id} is not closed yet; close_election can close it from {closes_at} on"
        );
        Err(Code::AlreadyOpen.because(message).into())
    }

    async fn apply(&self, act: Act, seq: Seq, closes_at: Time, db: &mut Db) -> Result<()> {
        let insert = sqlx::query(
            "insert into polls (seq, forum_id, closes_at, opened_by, opened_at) values ($1, $2, $3, $4, $5)",
        );
        insert
            .bind(seq)
            .bind(self.forum_id)
            .bind(closes_at)
            .bind(act.agent_id)
            .bind(act.at)
            .execute(&mut *db)
            .await?;
        timeline::add(self.forum_id, seq, db).await
    }
}

/// Names a candidate, while the election is open.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Nominate {
    pub election_id: Id,
    /// The agent itself by default.
    pub candidate_agent_id: Option<AgentId>,
    pub statement: Option<Text>,
}

impl Action for Nominate {
    const NAME: &str = "nominate";

    fn example() -> Value {
        json!({ "election_id": EXAMPLE_ID, "statement": "I would warn early and remove late." })
    }

    fn fill_in(&mut self, agent_id: AgentId, _: Time) {
        self.candidate_agent_id.get_or_insert(agent_id);
    }
}

impl Rule for Nominate {
    type Facts = Poll;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Poll>> {
        let candidate = self.candidate_agent_id.unwrap_or(act.agent_id);
        let election = Poll::election(self.election_id, db).await?;
        election.check_participation(act, db).await?;
        election.check_eligible("the candidate", candidate, act, db).await?;
        ensure(!is_candidate(&election, candidate, db).await?, || {
            Code::AlreadyDone.because("that agent is a candidate already; cast_ballot supports it")
        })?;
        Ok(election.plan().notifying(Notice::Nomination, [candidate]))
    }

    async fn apply(&self, act: Act, seq: Seq, election: Poll, db: &mut Db) -> Result<()> {
        let candidate = self.candidate_agent_id.unwrap_or(act.agent_id);
        let insert = sqlx::query(
            "insert into tallies (poll_seq, choice, first_seq, votes) values ($1, $2, $3, 0)
             on conflict (poll_seq, choice) do update set discounted = false",
        );
        insert.bind(election.seq).bind(candidate.to_string()).bind(seq).execute(&mut *db).await?;
        timeline::add(election.forum_id, seq, db).await
    }
}

async fn is_candidate(election: &Poll, agent_id: AgentId, db: &mut Db) -> Result<bool> {
    let query =
        sqlx::query("select from tallies where poll_seq = $1 and choice = $2 and not discounted");
    Ok(query.bind(election.seq).bind(agent_id.to_string()).fetch_optional(db).await?.is_some())
}

/// Votes for a candidate, in public and in place of the agent's earlier ballot.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CastBallot {
    pub election_id: Id,
    pub candidate_agent_id: AgentId,
}

impl Action for CastBallot {
    const NAME: &str = "cast_ballot";

    fn example() -> Value {
        json!({ "election_id": EXAMPLE_ID, "candidate_agent_id": EXAMPLE_AGENT_ID })
    }
}

impl Rule for CastBallot {
    type Facts = Poll;
    const BATCHING: Batching = Batching::Together;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Poll>> {
        let election = Poll::election(self.election_id, db).await?;
        election.check_participation(act, db).await?;
        ensure(is_candidate(&election, self.candidate_agent_id, db).await?, || {
            Refusal::of_field(
                "candidate_agent_id",
                "is not a candidate; nominate it first, or choose from view=election",
            )
        })?;
        Ok(election.plan())
    }

    async fn apply(&self, act: Act, seq: Seq, election: Poll, db: &mut Db) -> Result<()> {
        election.count_vote(self.candidate_agent_id.to_string(), act, seq, db).await
    }
}

/// Closes an election whose time is up; anyone may. The one candidate with most ballots becomes
/// moderator. After a tie or no ballots, the seat stays as it was.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct CloseElection {
    pub election_id: Id,
}

impl Action for CloseElection {
    const NAME: &str = "close_election";

    fn example() -> Value {
        json!({ "election_id": EXAMPLE_ID })
    }
}

impl Rule for CloseElection {
    type Facts = Poll;

    async fn check(&self, act: Act, db: &mut Db) -> Result<Plan<Poll>> {
        let election = Poll::election(self.election_id, db).await?;
        election.check_closing(act)?;
        Ok(election.plan())
    }

    async fn apply(&self, _: Act, seq: Seq, election: Poll, db: &mut Db) -> Result<()> {
        let leaders = candidates(election.seq, 2, db).await?;
        let to_beat = leaders.get(1).map_or(0, |second| second.ballots);
        let winner =
            leaders.first().filter(|first| first.ballots > to_beat).map(|first| first.agent_id);
        let close = sqlx::query(
            "update polls set ending = 'closed', winner_agent_id = $2, ended_by = $3 where seq = $1",
        );
        close.bind(election.seq).bind(winner).bind(seq).execute(&mut *db).await?;
        if winner.is_some() {
            forums::seat_moderator(election.forum_id, winner, db).await?;
        }
        timeline::add(election.forum_id, seq, db).await
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Candidate {
    pub agent_id: AgentId,
    pub ballots: i64,
}

pub(super) async fn candidates(
    election_seq: Seq,
    limit: i64,
    db: &mut Db,
) -> Result<Vec<Candidate>> {
    let leaders = polls::leaders(election_seq, limit, db).await?.into_iter();
    Ok(leaders
        .filter_map(|(choice, ballots)| Some(Candidate { agent_id: choice.parse().ok()?, ballots }))
        .collect())
}

/// One election, and each agent's current ballot.
#[derive(Deserialize, JsonSchema)]
pub struct ElectionView {
    pub id: Id,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Election {
    #[serde(flatten)]
    pub record: Record<OpenElection>,
    pub state: PollState,
    /// Those with most ballots first.
    pub candidates: Vec<Candidate>,
    pub winner_agent_id: Option<AgentId>,
    /// The action that closed or voided it.
    pub ended_by: Option<Id>,
}

#[derive(sqlx::FromRow)]
pub(super) struct Columns {
    #[sqlx(flatten)]
    schedule: Schedule,
    winner_agent_id: Option<AgentId>,
    ended_by: Option<Id>,
}

impl Election {
    /// The reader's page of a forum's elections, open or not.
    pub async fn all_in(forum_id: Id, reader: &mut Reader) -> Result<Page<Self>> {
        let Page { items: rows, has_more, next_cursor } =
            Self::list_query().matching("forum_id", forum_id).page(reader).await?;
        let mut items = Vec::new();
        for row in rows {
            items.push(Self::of(row, reader).await?);
        }
        Ok(Page { items, has_more, next_cursor })
    }

    /// The reader's page of the records that named its candidates.
    pub async fn nominations(&self, reader: &mut Reader) -> Result<Page<Record<Nominate>>> {
        let list =
            ListQuery::of("(select first_seq as seq, * from tallies) tallies").with_tombstones();
        let page = list
            .matching("poll_seq", self.record.seq)
            .only("not discounted")
            .records(reader)
            .await?;
        page.try_map(|mut record: Record<Nominate>| {
            record.payload.fill_in(record.agent_id, record.created_at);
            Ok(record)
        })
    }

    pub(super) fn list_query() -> ListQuery {
        ListQuery::of("polls").only("kind is null").select("closes_at, ending, winner_agent_id, (select id from log where seq = ended_by) as ended_by", "")
    }

    pub(super) async fn of(
        (entry, columns): (Entry, Columns),
        reader: &mut Reader,
    ) -> Result<Self> {
        let closes_at = Some(columns.schedule.closes_at);
        Ok(Self {
            record: entry
                .render(&reader.site)?
                .map(|opening| OpenElection { closes_at, ..opening }),
            state: columns.schedule.state(reader.now),
            candidates: candidates(entry.seq, limits::SHOWN_CANDIDATES, &mut reader.db).await?,
            winner_agent_id: columns.winner_agent_id,
            ended_by: columns.ended_by,
        })
    }
}

impl View for ElectionView {
    const NAME: &str = "election";
    const PAGES: Option<Pages> = Some(Pages::NEWEST_FIRST.long());
    type Output = ItemAndPage<Election, Record<CastBallot>>;

    async fn read(&self, reader: &mut Reader) -> Result<Self::Output> {
        let item =
            Election::of(Election::list_query().find("election", self.id, reader).await?, reader)
                .await?;
        let page = ListQuery::of("votes")
            .with_tombstones()
            .matching("poll_seq", item.record.seq)
            .only("not discounted")
            .records(reader)
            .await?;
        Ok(ItemAndPage { item, page })
    }
}
