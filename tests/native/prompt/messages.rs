use fairlead::catalog::TemplateRole;
use fairlead::chat::{ErrorClass, Message, Role};
use fairlead::prompt::{PrefillJoin, Rendered, compose};

fn lone(text: &str) -> Vec<Rendered> {
    vec![Rendered { role: None, text: text.into() }]
}

fn user(text: &str) -> Message {
    Message::text(Role::User, text)
}

#[test]
fn rendered_text_precedes_the_conversation_in_its_role() {
    let composed = |role| compose(lone("t"), &[user("hi")], role).unwrap();
    assert_eq!(composed(TemplateRole::System), [Message::text(Role::System, "t"), user("hi")]);
    assert_eq!(composed(TemplateRole::User), [user("t"), user("hi")]);
    assert_eq!(composed(TemplateRole::None), [user("hi")]);
    let example = vec![Rendered { role: Some(Role::Assistant), text: "a".into() }];
    assert_eq!(compose(example, &[user("hi")], TemplateRole::System).unwrap()[0].role, Role::Assistant);
}

#[test]
fn by_default_a_template_is_the_users_turn_unless_a_conversation_follows() {
    assert_eq!(compose(lone("t"), &[], TemplateRole::Auto).unwrap(), [user("t")]);
    let composed = compose(lone("t"), &[user("hi")], TemplateRole::Auto).unwrap();
    assert_eq!(composed, [Message::text(Role::System, "t"), user("hi")]);
}

#[test]
fn a_lone_system_message_gains_a_user_turn() {
    let expected = [Message::text(Role::System, "t"), user("Follow the instructions above.")];
    assert_eq!(compose(lone("t"), &[], TemplateRole::System).unwrap(), expected);
    assert_eq!(compose(Vec::new(), &expected[..1], TemplateRole::System).unwrap(), expected);
    assert_eq!(compose(lone("t"), &[], TemplateRole::User).unwrap(), [user("t")]);
}

#[test]
fn blank_text_is_no_message_and_no_messages_is_invalid() {
    assert_eq!(compose(lone(" \n"), &[user("hi")], TemplateRole::System).unwrap(), [user("hi")]);
    assert_eq!(compose(lone(""), &[], TemplateRole::System).unwrap_err().class, ErrorClass::InvalidRequest);
}

#[test]
fn the_answer_begins_with_the_prefill_once_wherever_it_is_split() {
    for (answer, expected) in [
        ("1}", "{é:1}"),
        ("{é:1}", "{é:1}"),
        ("{é:", "{é:"),
        ("", "{é:"),
        ("{x}", "{é:{x}"),
        ("{é", "{é:{é"),
        ("{é:{é:", "{é:{é:"),
    ] {
        let cuts: Vec<_> = (0..=answer.len()).filter(|at| answer.is_char_boundary(*at)).collect();
        for (index, first) in cuts.iter().copied().enumerate() {
            for second in cuts[index..].iter().copied() {
                let mut join = PrefillJoin::new("{é:");
                let pieces = [&answer[..first], &answer[first..second], &answer[second..]];
                let delivered: String = pieces
                    .into_iter()
                    .filter(|piece| !piece.is_empty())
                    .map(|piece| join.push(piece))
                    .collect();
                assert_eq!(delivered + &join.finish(), expected, "{pieces:?}");
                assert_eq!(join.finish(), "");
            }
        }
    }
}

#[test]
fn text_that_is_no_echo_is_not_held_back() {
    let mut join = PrefillJoin::new("Dear");
    assert_eq!([join.push(" Sir"), join.push("De")], ["Dear Sir", "De"]);
}
