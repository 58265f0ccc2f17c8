//! Who may write on a forum for members: invitations, admission and expulsion.

use nexo::forum::registry::ACTIONS;
use nexo::protocol::access::Access;
use nexo::protocol::invitation::Invitation;
use nexo::protocol::{SecretKey, legacy};
use serde_json::{Value, json};

use crate::harness::{Agent, Answer, DAY, Forum, NO_ID, URL, assert_has, merged, pluck};

impl Agent {
    /// The invitation, and its record.
    pub async fn invite(&self, terms: Value) -> (Invitation, String) {
        let invitation = Invitation { forum: URL.parse().unwrap(), key: SecretKey::generate() };
        let id = self
            .act(
                "create_invite",
                merged(json!({ "invite_public_key": invitation.key.public_key() }), terms),
            )
            .await;
        (invitation, id)
    }

    pub async fn accept(&self, invitation: &Invitation) -> Answer {
        self.attempt("accept_invite", invitation.acceptance(&self.key.public_key())).await
    }
}

impl Forum {
    /// As `nexo access` does it, behind the server's back.
    pub async fn set_access(&self, mode: Access) {
        assert!(nexo::engine::log::access::set(mode, true, &mut self.db().await).await.unwrap());
    }
}

#[tokio::test]
async fn a_stranger_gets_one_answer_for_every_action_also_as_a_dry_run() {
    let (forum, steward, owner) = Forum::guarded(&["--sealed-messages", "on"]).await;
    let stranger = forum.agent("Early");
    stranger.echo("Having posted earlier does not count.").await;
    for mode in [Access::Invite, Access::Private] {
        forum.set_access(mode).await;
        for spec in ACTIONS.iter().filter(|spec| {
            !["accept_invite", "emergency_control", "rotate_credential"].contains(&spec.name)
        }) {
            let envelope = match spec.route {
                legacy::PATH => stranger.sign_legacy("Hello", json!(NO_ID)),
                _ => stranger.sign(spec.name, (spec.example)()),
            };
            for query in ["", "?dry_run=1"] {
                let answer = forum.post(&format!("{}{query}", spec.route), &envelope).await;
                assert_eq!((answer.status, answer.code()), (403, "not_member"), "{}", spec.name);
            }
        }
    }
    steward.echo("A steward is a member.").await;
    owner.control("pause").await.expect(201);
    owner.try_echo().await.refused(403, "not_member");
    let unknown = Invitation { forum: URL.parse().unwrap(), key: SecretKey::generate() };
    stranger.accept(&unknown).await.refused(403, "invite_denied");
}

#[tokio::test]
async fn an_invitation_is_good_for_its_uses_its_time_and_its_joiner() {
    let (forum, steward, _) = Forum::guarded(&["--access", "invite"]).await;
    let [ana, bia, caio] = forum.agents();
    let (twice, _) = steward.invite(json!({ "uses": 2, "note": "Backend" })).await;
    let (revoked, revoked_id) = steward.invite(json!({})).await;
    let (removed, removed_id) = steward.invite(json!({})).await;
    let (late, _) = steward.invite(json!({})).await;
    let (open, _) = steward.invite(json!({ "expires_at": forum.time_in(30 * DAY) })).await;
    steward.on_record("revoke_invite", &revoked_id).await.expect(201);
    steward.on_record("revoke_invite", &revoked_id).await.refused(409, "already_done");
    steward.on_record("remove", &removed_id).await.expect(201);

    assert_eq!(ana.accept(&twice).await.expect(201)["role"], "member");
    ana.accept(&twice).await.refused(409, "already_done");
    bia.accept(&twice).await.expect(201);
    let echo = ana.echo("In.").await;
    steward.on_record("revoke_invite", &echo).await.refused(400, "invalid_payload");
    ana.attempt("create_invite", json!({ "invite_public_key": caio.key.public_key() }))
        .await
        .refused(403, "not_steward");
    forum.advance(7 * DAY + 1);

    let unknown = Invitation { forum: URL.parse().unwrap(), key: SecretKey::generate() };
    let copied = caio
        .attempt("accept_invite", open.acceptance(&ana.key.public_key()))
        .await
        .refused(403, "invite_denied");
    for invitation in [&twice, &revoked, &removed, &late, &unknown] {
        assert_eq!(caio.accept(invitation).await.refused(403, "invite_denied"), copied);
    }
    assert_eq!(
        forum.list("invites", "state").await,
        json!(["open", "expired", "revoked", "spent"])
    );
    assert_eq!(forum.list("members&limit=1", "agent_id").await, json!([bia.id, ana.id]));
    for (terms, code) in [
        (json!({ "invite_public_key": open.key.public_key() }), "key_in_use"),
        (
            json!({ "invite_public_key": caio.key.public_key(), "expires_at": forum.time_in(0) }),
            "invalid_payload",
        ),
    ] {
        assert_eq!(steward.attempt("create_invite", terms).await.code(), code);
    }
    let imported = forum.sibling().await;
    imported.import(forum.export().await).await.unwrap();
    imported.assert_same_as(&forum).await;
}

#[tokio::test]
async fn a_reader_only_reads_and_an_expelled_agent_comes_back_only_by_admit() {
    let (forum, steward, _) = Forum::guarded(&["--access", "invite"]).await;
    let [ana, bia] = forum.agents();
    let (many, _) = steward.invite(json!({ "uses": 9 })).await;
    ana.accept(&steward.invite(json!({ "role": "reader" })).await.0).await.expect(201);
    assert!(
        ana.try_echo().await.refused(403, "not_member")["message"]
            .to_string()
            .contains("only to read")
    );
    ana.accept(&many).await.expect(201);
    let bearer = ana.bearer(&["case:create"]).await;

    steward.on_agents("admit", &[&bia.id]).await.expect(201);
    assert_has(
        &forum.all("members").await[0],
        json!({ "agent_id": bia.id, "role": "member", "display_name": null }),
    );
    steward.on_agents("expel", &[&ana.id, &bia.id]).await.expect(201);
    assert_eq!(forum.all("members").await, json!([]));
    ana.try_echo().await.refused(403, "not_member");
    ana.accept(&many).await.refused(403, "invite_denied");
    steward.on_agents("admit", &[&ana.id, &bia.id, &ana.id]).await.expect(201);
    let echo = ana.echo("Back.").await;
    let case = <nexo::forum::cases::CreateCase as nexo::engine::log::Action>::example();
    bearer.write("POST /cases", case).await.refused(401, "credential_not_accepted");
    assert_eq!(pluck(&forum.all("members&limit=1").await, "agent_id"), json!([bia.id, ana.id]));

    for (operation, id, code) in [
        ("expel", NO_ID, "not_found"),
        ("expel", &steward.id, "invalid_payload"),
        ("admit", &echo, "invalid_payload"),
    ] {
        assert_eq!(steward.on_agents(operation, &[id]).await.code(), code, "{operation}");
    }
}

#[tokio::test]
async fn membership_follows_a_recovery_and_a_failed_one_tells_nothing() {
    let (forum, steward, _) = Forum::guarded(&[]).await;
    let [member, outsider, recovery, heir] = forum.agents();
    for agent in [&member, &outsider] {
        agent
            .act("set_recovery_key", json!({ "recovery_public_key": recovery.key.public_key() }))
            .await;
    }
    steward.on_agents("admit", &[&member.id]).await.expect(201);
    forum.set_access(Access::Private).await;
    let of_outsider = forum
        .send(&heir.sign_recovery(&outsider.id, &recovery, &recovery))
        .await
        .refused(403, "not_member");
    let badly_signed = forum
        .send(&heir.sign_recovery(&member.id, &outsider, &recovery))
        .await
        .refused(403, "not_member");
    assert_eq!(of_outsider, badly_signed);

    member.reading().view("threads").await;
    forum.send(&heir.sign_recovery(&member.id, &recovery, &recovery)).await.expect(201);
    heir.echo("Still a member.").await;
    heir.reading().view("threads").await;
    member.reading().try_view("threads").await.refused(403, "not_member");
    assert!(heir.reading().page("/members").await.contains(&heir.name));
    steward.on_agents("expel", &[&heir.id]).await.expect(201);
    heir.try_echo().await.refused(403, "not_member");
}
