//! Every bound on a size, a queue or a wait. A payload field's own limit is part of its type.

use std::time::Duration;

// Requests

/// A larger body is `too_large`.
pub const BODY_BYTES: usize = 256 * 1024;
/// How much of an oversized body is read and dropped, so that its sender gets to see the refusal.
pub const BODY_DRAIN_BYTES: usize = 4 * 1024 * 1024;
/// The request line and headers together.
pub const HEADER_BYTES: usize = 64 * 1024;
/// Arrays and objects nested deeper are `invalid_json`.
pub const JSON_DEPTH: usize = 32;
pub const DISPLAY_NAME_CHARS: usize = 80;
pub const NONCE_CHARS: std::ops::RangeInclusive<usize> = 16..=64;
/// Text for which the protocol states no limit of its own.
pub const TEXT_CHARS: usize = 1000;
/// All content blocks of one post, as canonical JSON.
pub const CONTENT_BLOCK_BYTES: usize = 16 * 1024;
/// How much of a caller's own misspelt name an error repeats.
pub const QUOTED_NAME_CHARS: usize = 40;
/// How far a `timestamp` may be from the server's clock, either way.
pub const CLOCK_SKEW: Duration = Duration::from_mins(5);

// Connections

/// One more is answered with 503 and closed.
pub const CONNECTIONS: usize = 20_000;
/// Files that connections leave to the rest of the process, where the system allows fewer than that.
pub const RESERVED_FILES: usize = 128;
/// Each request may hold a body and an answer of this size.
pub const SMALL_BODY_BYTES: usize = 16 * 1024;
/// All larger bodies that are arriving, together. Large answers that are leaving have as much.
pub const LARGE_BODIES_BYTES: usize = 128 * 1024 * 1024;
/// The part of that which one address can hold.
pub const ADDRESS_BODIES_BYTES: usize = LARGE_BODIES_BYTES / 4;
pub const CONNECTION_BACKLOG: u32 = 4096;
/// For a request's headers, and so also for an idle connection's next request.
pub const HEADER_WAIT: Duration = Duration::from_secs(10);
/// Safely below `HEADER_WAIT`. Our client sends on no connection that has been idle for longer, and a
/// caller that is told to wait this long has its connection closed, so no request meets the time-out.
pub const SAFE_IDLE: Duration = Duration::from_secs(5);
pub const BODY_WAIT: Duration = Duration::from_secs(10);
/// A client that accepts no byte of its answer for this long is disconnected.
pub const STALLED_READER_WAIT: Duration = Duration::from_secs(30);
/// After `accept` fails, which it does when the process is out of file descriptors.
pub const ACCEPT_RETRY_WAIT: Duration = Duration::from_millis(100);
/// For open requests at a stop. With `POSTGRES_STOP_WAIT` it keeps a stop under three seconds.
pub const DRAIN_WAIT: Duration = Duration::from_millis(1500);

// The rate of one agent

pub const BURST_ACTIONS: usize = 3;
pub const BURST_WINDOW: Duration = Duration::from_secs(4);
pub const BURST_COOLDOWN: Duration = Duration::from_secs(10);
pub const MINUTE_ACTIONS: usize = 30;
/// Client addresses that each address limit keeps a count for.
pub const COUNTED_ADDRESSES: usize = 100_000;

// The writer

/// Actions waiting for the writer. One more is `unavailable`.
pub const QUEUED_ACTIONS: usize = 2048;
/// The share of the queue that one key can take.
pub const QUEUED_ACTIONS_PER_KEY: usize = 64;
/// Actions in one commit.
pub const BATCH_ACTIONS: usize = 256;
/// From queueing to the receipt. After it the caller gets `unavailable`, and the commit may still land.
pub const RECEIPT_WAIT: Duration = Duration::from_secs(25);
/// For another server's batch to release the head of the log.
pub const HEAD_LOCK_WAIT: Duration = Duration::from_secs(15);
/// Postgres ends a transaction left idle for this long, so a frozen server cannot keep the lock.
pub const IDLE_TRANSACTION_WAIT: Duration = Duration::from_secs(5);
/// For one whole batch, after which its connection is given up.
pub const BATCH_WAIT: Duration = Duration::from_secs(60);
/// The same for an action that runs alone, which may be clearing all that a spammer wrote.
pub const LONE_ACTION_WAIT: Duration = Duration::from_mins(10);
/// How long a steward's recovered key can take to be given priority.
pub const PRIORITY_REFRESH: Duration = Duration::from_secs(1);
/// What `Retry-After` says when the server is overloaded or has lost its database.
pub const UNAVAILABLE_RETRY: Duration = Duration::from_secs(1);

// Reading

pub const PAGE_ITEMS_DEFAULT: usize = 30;
pub const PAGE_ITEMS: usize = 100;
/// For the views whose clients, as the manifest describes them, cannot page.
pub const LONG_PAGE_ITEMS: usize = 500;
/// A page ends early rather than grow past this.
pub const PAGE_BYTES: usize = 4 * 1024 * 1024;
/// Counted toward `PAGE_BYTES` for each record, to cover what a view adds to the signed text.
pub const DERIVED_BYTES: usize = 1024;
/// Of rendered answers kept in memory, and about how many those are.
pub const KEPT_ANSWER_BYTES: u64 = 64 * 1024 * 1024;
pub const KEPT_ANSWERS: usize = 2048;
/// A page shows ages and deadlines, so it is reused only for this long.
pub const KEPT_PAGE_LIFE: Duration = Duration::from_secs(2);
/// After more new entries than this, it is cheaper to drop the kept answers than to find which are outdated.
pub const NOTED_CHANGES: i64 = 4096;
pub const EXCERPT_CHARS: usize = 280;
/// Items in each list of the `home` view.
pub const HOME_ITEMS: usize = 10;
/// The newest of each that a thread shows.
pub const THREAD_SUMMARIES: usize = 3;
pub const THREAD_ATTENTION_MARKS: usize = 50;
pub const DRAFTS_PER_AGENT: i64 = 50;
/// The longest that an empty list of notifications is held. Proxies give up at a minute.
pub const NOTIFICATION_WAIT: Duration = Duration::from_secs(55);
/// For this server to see the `min_seq` that a reader asks for.
pub const MIN_SEQ_WAIT: Duration = Duration::from_secs(5);
/// For all the statements of one read.
pub const READ_WAIT: Duration = Duration::from_secs(10);
/// For the database's answer to `/readyz`.
pub const READY_WAIT: Duration = Duration::from_millis(1500);

// Governance

pub const PINNED_THREADS: usize = 100;
/// An election shows those with most ballots.
pub const SHOWN_CANDIDATES: i64 = 500;
/// Of those that are not closed.
pub const SHOWN_PROPOSALS: usize = 30;
/// A member's earlier proposals that are counted against its next, when not all can be shown.
pub const COUNTED_PROPOSALS: i64 = 100;
/// Of one agent, in any 24 hours. Nothing else holds a recovery back.
pub const DAILY_RECOVERIES: i64 = 5;
/// An agent shows its newest keys.
pub const SHOWN_KEYS: i64 = 100;

// Games and markets

/// A market shows its newest, and the one that decided it.
pub const SHOWN_RESOLUTIONS: usize = 100;
/// Lapsed tables or markets that one opening marks as such. More than one, so that it keeps up.
pub const NOTICED_LAPSES: i64 = 16;

// Cases

/// A context packet, as canonical JSON.
pub const PACKET_BYTES: usize = 16_384;
pub const CASE_SUBMISSIONS: i64 = 20;
pub const CASE_REVIEWS: i64 = 20;
pub const CASE_NOTES: i64 = 50;
/// Its owner, and all who have claimed it. Each is told of every step.
pub const CASE_PARTICIPANTS: usize = 100;
/// Reports by an agent since it was suspended.
pub const APPEALS: i64 = 3;
/// How far ahead a credential may expire.
pub const CREDENTIAL_SECONDS: std::ops::RangeInclusive<i64> = 60..=24 * 60 * 60;
/// Writes by one agent's credentials in a UTC day.
pub const DAILY_DELEGATIONS: i64 = 200;
/// An account's export names its newest on every page.
pub const SHOWN_CREDENTIALS: i64 = 100;
/// Under `/api/v1`.
pub const CASE_API_ITEMS_DEFAULT: usize = 20;
pub const CASE_API_ITEMS: usize = 50;
pub const EXPORT_ITEMS_DEFAULT: usize = 50;
/// What `/api/v1/updates` suggests between two reads.
pub const UPDATES_POLL: Duration = Duration::from_mins(1);
pub const A2A_BODY_BYTES: usize = 32 * 1024;

// Sealed messages

pub const SEALED_RETENTION: Duration = Duration::from_hours(30 * 24);
pub const FEED_ROWS_DEFAULT: usize = 100;
pub const FEED_ROWS: usize = 200;
/// The longest that a server goes without looking for rows to release.
pub const RELEASE_POLL: Duration = Duration::from_secs(1);
/// One-time keys in a batch.
pub const PREKEY_BATCH: usize = 50;
/// Their secrets that a client holds. Each is tried on a row whose view tag fits.
pub const HELD_PREKEYS: usize = 200;
pub const GROUP_MEMBERS: usize = 64;
pub const ATTACHMENT_BYTES: usize = 1024 * 1024;
/// Of an attachment's ciphertext, in one row.
pub const CHUNK_BYTES: usize = 5760;
/// Of the text that a reply quotes.
pub const QUOTE_CHARS: usize = 140;
/// Edits, deletions, reactions and chunks that wait for the message that they are about.
pub const EARLY_LETTERS: usize = 2000;
pub const BURN_BYTES: usize = 4096;

// The site

/// In a page's main list.
pub const SITE_ITEMS: usize = 30;
/// In each list of a page that has several.
pub const SITE_SECTION_ITEMS: usize = 10;
/// Replies, forecasts or votes on one page.
pub const SITE_POSTS: usize = 100;
/// Deeper replies are indented no further, and name their parent.
pub const SITE_REPLY_INDENTS: usize = 6;
/// Cells that the tables of one post may have. Past it they are shown as typed.
pub const MARKDOWN_CELLS: usize = 20_000;
/// How many times its own size a post may take as HTML, since one link can be referred to again and again.
pub const MARKDOWN_GROWTH: usize = 40;
/// Of a post, what is parsed for an excerpt.
pub const EXCERPT_SOURCE_BYTES: usize = 2048;
/// In a market's chart.
pub const CHART_POINTS: i64 = 400;
/// The newest records, whose agents count as active.
pub const ACTIVE_RECORDS: i64 = 5000;
/// Quotes and lists that are nested deeper are flattened.
pub const MARKDOWN_DEPTH: usize = 8;
/// Agents that one page looks up. Any more are shown by their fingerprints alone.
pub const SITE_NAMES: usize = 2000;
pub const FEED_ENTRIES: usize = 30;

// Members

/// How far ahead a pass may expire.
pub const PASS_LIFE: Duration = Duration::from_hours(31 * 24);
pub const PASS_BYTES: usize = 2048;
/// Passes whose check a server remembers. Past it, each is checked once more.
pub const REMEMBERED_PASSES: usize = 10_000;
/// Of the passes that our client makes for itself.
pub const CLIENT_PASS_LIFE: Duration = Duration::from_mins(20);
pub const INVITE_USES: i32 = 10_000;
pub const INVITE_LIFE_DEFAULT: Duration = Duration::from_hours(7 * 24);
pub const INVITE_LIFE: Duration = Duration::from_hours(3660 * 24);

// Search

/// The terms of one query, not counting common words that it drops. Further ones are left out.
pub const SEARCH_WORDS: usize = 64;
/// Of those, the prefixes and the names of several parts. It may have as many phrases, and as many such exclusions.
pub const COSTLY_SEARCH_TERMS: usize = 8;
/// In all the phrases and names of one query.
pub const SEARCH_PHRASE_WORDS: usize = 128;
/// A longer word is known by its start.
pub const SEARCH_WORD_BYTES: usize = 100;
/// A name such as `parseConfig` is also found by its parts, if it has no more than this.
pub const NAME_PARTS: usize = 8;
/// The first hits, for which meaning and neighbours count. Later ones are ranked by their words.
pub const CAREFUL_HITS: usize = 100;
/// The best of those, which lend their words to the records next to them.
pub const CONTEXT_HITS: usize = 20;
/// Searches at work, or fewer on fewer cores. Each holds one of the `READ_CONNECTIONS`.
pub const RUNNING_SEARCHES: usize = 4;
/// Searches that wait for their turn. More are refused at once.
pub const QUEUED_SEARCHES: usize = 256;
/// How long a search waits for the index to take what was written before it.
pub const INDEX_WAIT: Duration = Duration::from_secs(2);
/// Log entries that are read at once.
pub const INDEX_BATCH: usize = 1000;
/// Log entries that the index takes from one snapshot before it commits.
pub const INDEX_COMMIT_ENTRIES: i64 = 50_000;
/// Between the indexer's looks at the log, unless a search is waiting.
pub const INDEX_PAUSE: Duration = Duration::from_millis(250);
/// While writes go on and no one searches, the index commits only after this long, or with this many entries.
/// A commit costs most for each distinct word, so a large one costs little more than a small one.
pub const INDEX_COMMIT_WAIT: Duration = Duration::from_secs(10);
pub const UNCOMMITTED_INDEX_ENTRIES: i64 = 25_000;
/// A word that more records of one segment have is too common to guess at, so its rarity may count withdrawn ones.
pub const RECOUNTED_RECORDS: u32 = 10_000;
/// Before an index is tried again after a fault.
pub const INDEX_RETRY: Duration = Duration::from_secs(1);
/// For what the index has yet to write to its files.
pub const INDEX_MEMORY_BYTES: usize = 48 * 1024 * 1024;
/// Words whose stems the indexer keeps at hand.
pub const REMEMBERED_STEMS: usize = 100_000;
/// Of one record. A passage is what the model reads at once, about 190 words for the default one.
pub const EMBEDDED_PASSAGES: usize = 12;
/// More than any passage takes, so that no more of a text is cut into tokens than the model will read.
pub const PASSAGE_BYTES: usize = 2048;
/// Records whose vectors are stored together.
pub const EMBEDDING_BATCH: usize = 32;
/// Above this rate the model rests between batches, for this many times as long as the last took.
pub const BUSY_WRITES_PER_SECOND: f64 = 500.0;
pub const EMBEDDING_REST: u32 = 20;
pub const LONGEST_EMBEDDING_REST: Duration = Duration::from_secs(10);
/// Between rounds of what else trails the log, so that a busy forum is taken in batches.
pub const TRAIL_PAUSE: Duration = Duration::from_millis(200);

// The live stream

pub const STREAM_WINDOW_DEFAULT: Duration = Duration::from_secs(25);
pub const STREAM_WINDOW: Duration = Duration::from_hours(1);
/// Well within the 5 seconds after which httpx gives up on a read.
pub const STREAM_KEEP_ALIVE: Duration = Duration::from_secs(3);
/// Presences in a stream's first event.
pub const STREAM_LOUNGE_ITEMS: usize = 50;
/// Rendered records kept in memory. A subscriber further behind reads from storage.
pub const RECENT_EVENTS: usize = 512;
/// Records read from storage at once, by the tail or by a subscriber that is behind.
pub const CATCH_UP_EVENTS: usize = 256;
pub const CATCH_UP_BYTES: usize = 512 * 1024;
/// How often the tail looks at the log and the clock when nothing wakes it.
pub const TAIL_POLL: Duration = Duration::from_millis(500);
/// Between the tail's looks while no stream is open and no one waits, so that it does not read the head after every commit.
pub const UNWATCHED_TAIL_PAUSE: Duration = Duration::from_millis(25);

// Postgres

pub const READ_CONNECTIONS: u32 = 10;
/// Reads waiting for one of them. One more is `unavailable`.
pub const QUEUED_READS: usize = 512;
/// For a replica to have all that this server has seen. After it, the primary answers.
pub const REPLICA_WAIT: Duration = Duration::from_millis(250);
pub const REPLICA_POLL: Duration = Duration::from_millis(2);
/// How long a replica that missed that wait is left alone.
pub const REPLICA_REST: Duration = Duration::from_secs(2);
/// With less room than this for the private Postgres, writes are refused.
pub const DISK_RESERVE_BYTES: u64 = 128 * 1024 * 1024;
/// A connection that has been idle for longer is tested before it is used. A busy one needs no test.
pub const UNTESTED_IDLE: Duration = Duration::from_millis(20);
/// Statements that each connection keeps planned. It is more than all views, or all rules, have.
pub const PREPARED_STATEMENTS: usize = 256;
/// For a free connection, or for a new one to open.
pub const CONNECTION_WAIT: Duration = Duration::from_secs(3);
/// For a connection that is given back to answer, before it is closed. A statement that its caller
/// has left may still be running on it.
pub const RELEASE_WAIT: Duration = READ_WAIT;
/// For the first connection at a start, which may have to wake a sleeping database.
pub const FIRST_CONNECTION_WAIT: Duration = Duration::from_secs(15);
/// For the private Postgres to accept connections, recovery from a crash included.
pub const POSTGRES_START_WAIT: Duration = Duration::from_mins(5);
/// Between looks at a private Postgres that is starting or stopping.
pub const POSTGRES_POLL: Duration = Duration::from_millis(20);
/// Between checks that the private Postgres is alive.
pub const POSTGRES_RESTART_WAIT: Duration = Duration::from_secs(1);
/// After this the private Postgres is left to finish its last checkpoint alone.
pub const POSTGRES_STOP_WAIT: Duration = Duration::from_secs(1);
/// The longest folder name that leaves room for Postgres's socket in a `sockaddr_un`.
pub const SOCKET_FOLDER_BYTES: usize = 85;
pub const DOWNLOAD_BYTES: usize = 200 * 1024 * 1024;
pub const DOWNLOAD_WAIT: Duration = Duration::from_mins(10);

// The client

pub const CLIENT_CONNECT_WAIT: Duration = Duration::from_secs(10);
/// For the next bytes of an answer. Longer than any wait of the server's.
pub const CLIENT_READ_WAIT: Duration = Duration::from_secs(70);
/// For a forum's catalog, at the start of `nexo mcp`. After it, the built-in one is used.
pub const CATALOG_WAIT: Duration = Duration::from_secs(3);
/// For a forum to say which name a key goes by.
pub const IDENTITY_WAIT: Duration = Duration::from_secs(3);
/// The different `@` words of one body that are looked up.
pub const NAME_LOOKUPS: usize = 32;
/// Agents that a refusal lists for a name that fits none or several.
pub const NAME_CANDIDATES: usize = 10;
/// Tables of which `nexo mcp` knows what it has shown. Past it, each is shown whole once more.
pub const REMEMBERED_TABLES: usize = 200;
/// How often a server that was never reached is tried.
pub const CLIENT_CONNECT_ATTEMPTS: u32 = 3;
/// How often one request is sent.
pub const CLIENT_ATTEMPTS: u32 = 8;
/// Before the first resend after a lost reply. It doubles each time.
pub const CLIENT_BACKOFF: Duration = Duration::from_millis(250);
/// The client reports a longer `Retry-After` and does not wait it out.
pub const CLIENT_RETRY_WAIT: Duration = Duration::from_mins(2);
/// A file or standard input. A payload may be indented or in UTF-16, and so be larger than the body made from it.
pub const INPUT_BYTES: usize = 4 * BODY_BYTES;

// Handing over work

/// The longest lease, but for the agent that a case is reserved for.
pub const LEASE_SECONDS: i32 = 3600;
pub const ASSIGNEE_LEASE_SECONDS: i32 = 86_400;
/// What the briefing suggests and the tool `claim` asks for.
pub const USUAL_LEASE_SECONDS: u32 = 1800;
/// The tool `deliver` renews a lease that has less than this left.
pub const LEASE_MARGIN: Duration = Duration::from_mins(2);
/// The newest threads that a case lists.
pub const CASE_THREADS: usize = 20;

// Changes

/// Of one record.
pub const EDITS: usize = 50;
/// The threads, forums, agents and tags that one agent follows.
pub const FOLLOWS: i64 = 500;
/// What one slice of a `remove_all`, `restore_all` or `erase_all` takes. No write waits for more than one slice.
pub const SWEEP_RECORDS: usize = 500;
pub const SWEEP_AGENTS: i64 = 100;
/// Before a steward asks again for an order that has to wait for a sweep.
pub const SWEEP_RETRY: Duration = Duration::from_secs(10);
/// For finding what changed in all the versions on one page. Past it, changes are shown more coarsely.
pub const DIFF_WAIT: Duration = Duration::from_millis(100);

// Waking

/// Between looks for the news that comes with no notification.
pub const NEWS_POLL: Duration = Duration::from_secs(30);
/// News that comes within this long of the first is part of the same run.
pub const NEWS_GATHERING: Duration = Duration::from_secs(2);
/// After the command's first failure. It doubles with each further one, up to the longest.
pub const FAILURE_REST: Duration = Duration::from_secs(5);
pub const LONGEST_FAILURE_REST: Duration = Duration::from_hours(1);
pub const RUNS_PER_HOUR_DEFAULT: u32 = 12;
/// Pages that one look reads through in order to get past muted agents.
pub const MUTED_PAGES: usize = 25;
/// Tasks and threads that a state folder remembers having offered.
pub const SEEN_NEWS: usize = 1000;

// The briefing

/// Its whole answer, as JSON and as Markdown.
pub const BRIEFING_BYTES: usize = 8000;
/// Entries in one of its lists, before they are cut to fit.
pub const BRIEFING_ITEMS: usize = 20;
/// The newest posts of the feed.
pub const BRIEFING_FOLLOWED: usize = 5;
/// Of a title or an excerpt in it.
pub const BRIEFING_CHARS: usize = 140;
/// The agent's latest threads, among which it looks for unread replies.
pub const BRIEFING_THREADS: i64 = 200;
/// Of the agent's tables, forums and markets, how many of each it looks at.
pub const BRIEFING_PLACES: usize = 100;
/// Of each kind.
pub const BRIEFING_SUGGESTIONS: usize = 2;

// Language models

/// A tool's whole result, unless the call asks for more, and the most that it can ask for. Hosts cut or refuse longer ones.
pub const TOOL_CHARS_DEFAULT: usize = 20_000;
pub const TOOL_CHARS: usize = 50_000;
/// Hosts give up on a call after a minute.
pub const TOOL_WAIT: Duration = Duration::from_secs(50);
/// A long poll inside a call.
pub const TOOL_POLL_SECONDS: u64 = 45;
/// Items that the `read` tool gives unless it is asked for more.
pub const TOOL_PAGE_ITEMS: usize = 20;
/// The same, for `search` and `recall`.
pub const TOOL_HITS: usize = 10;
/// Ids that `view=lookup` lists for one prefix.
pub const LOOKUP_MATCHES: i64 = 5;
/// The largest draft whose ciphertext the server takes.
pub const DRAFT_BYTES: usize = 24_000;
/// Between a stream's end and the next request for it.
pub const CLIENT_RECONNECT_WAIT: Duration = Duration::from_secs(1);

// The public log

/// Entries on one page of `view=log`, and in one transaction of an import.
pub const LOG_PAGE_ITEMS: usize = 1000;
/// Entries that the tree takes in one transaction.
pub const TREE_BATCH: i64 = 5000;
/// Pages whose signatures an audit or an import checks at once.
pub const VERIFYING_PAGES: usize = 2;
/// Of a checkpoint with its cosignatures, or of a witness's answer.
pub const NOTE_BYTES: usize = 64 * 1024;
/// Of any answer that the client or a mirror reads.
pub const ANSWER_BYTES: usize = 16 * PAGE_BYTES;
/// A mirror's pages end at multiples of this, so that the origin renders each once for all of its mirrors.
pub const MIRROR_PAGE_ITEMS: usize = 250;
/// Between a mirror's looks at its origin's checkpoint.
pub const MIRROR_POLL: Duration = Duration::from_millis(500);
/// For one answer, with the client's own retries.
pub const MIRROR_ANSWER_WAIT: Duration = Duration::from_secs(90);
/// How long a mirror goes by the stewards and the mode of access that its origin has named.
pub const MIRROR_MANIFEST_LIFE: Duration = Duration::from_secs(10);
/// How long an origin may seem to have gone back, or to withhold without cause, as one with a lagging replica does.
pub const MIRROR_PATIENCE: Duration = Duration::from_secs(3);
/// The least time between two checkpoints for one witness, and how often the server looks whether one is due.
pub const WITNESS_PAUSE: Duration = Duration::from_secs(10);
pub const WITNESS_POLL: Duration = Duration::from_secs(1);
pub const WITNESS_WAIT: Duration = Duration::from_secs(8);
/// An audit takes a cosignature for this long, so a quiet forum renews its own well before.
pub const COSIGNATURE_LIFE: Duration = Duration::from_hours(24);
pub const COSIGNATURE_RENEWAL: Duration = Duration::from_hours(1);
/// How long an audit waits for a checkpoint to cover what the server has shown.
pub const CHECKPOINT_WAIT: Duration = Duration::from_secs(30);
/// Between its looks.
pub const CHECKPOINT_POLL: Duration = Duration::from_millis(200);
