use cairn_protocol::PermissionAction::{self, Allow, Ask, Deny};
use cairn_protocol::PermissionRule;
use cairn_tools::permission::{Need, Policy, ProjectRoot, Verdict, decide, is_wholly_denied, judge};

fn rules(rules: &[(&str, &str, PermissionAction)]) -> Vec<PermissionRule> {
    rules.iter().map(|(name, pattern, action)| PermissionRule::new(*name, *pattern, *action)).collect()
}

#[test]
fn wildcards_match_any_run_or_one_character() {
    let long = "a".repeat(200_000);
    for (pattern, value, matches) in [
        ("git log *", "git log", true),
        ("git log *", "git log a\nb", true),
        ("git log *", "git logs", false),
        ("*.env", "sub/.env", true),
        ("*.env", "aenv", false),
        ("caf?", "café", true),
        ("a*b*c", "abcbc", true),
        ("", "a", false),
        ("*a*a*a*a*a*a*b", &long, false),
    ] {
        assert_eq!(decide(&rules(&[("b*", pattern, Allow)]), "bash", value) == Allow, matches, "{pattern}");
    }
}

#[test]
fn the_last_match_wins() {
    let rules = rules(&[("*", "*", Deny), ("bash", "git *", Allow), ("bash", "git push *", Ask)]);
    assert_eq!(["rm", "git log", "git push"].map(|value| decide(&rules, "bash", value)), [Deny, Allow, Ask]);
    assert_eq!(["bash", "edit"].map(|name| is_wholly_denied(&rules, name)), [false, true]);
}

#[test]
fn a_subagent_has_no_more_rights_than_its_parent() {
    let layers = vec![rules(&[("*", "*", Allow)]), rules(&[("*", "*", Ask), ("edit", "*", Deny)])];
    let policy = Policy { layers, ..Policy::default() };
    assert_eq!(judge(&policy, &Need::new("bash", "ls")), Verdict::Ask);
    let Verdict::Deny { message } = judge(&policy, &Need::new("edit", "a.txt")) else { panic!("not denied") };
    assert!(message.contains(r#"`a.txt` by the rule "edit": {"*": "deny"}"#), "{message}");
}

#[test]
fn always_lifts_a_question_but_no_denial() {
    let mut policy = Policy::new(rules(&[("bash", "*", Ask), ("bash", "rm -r *", Deny)]));
    policy.remembered.extend(Need::new("bash", "rm a").always("rm *").rules_to_remember());
    assert_eq!(["rm b", "ls", "rm -r b"].map(|value| policy.decide("bash", value)), [Allow, Ask, Deny]);
    assert!(matches!(judge(&policy, &Need::new("bash", "rm -r b")), Verdict::Deny { .. }));
    let open_ended = |start: &str| Need { uncertain: vec![start.into()], ..Need::new("bash", format!("{start}$x")) };
    assert_eq!(["rm a ", "rm "].map(|start| judge(&policy, &open_ended(start))), [Verdict::Allow, Verdict::Ask]);
}

#[test]
fn an_absolute_pattern_is_matched_against_the_absolute_path_and_in_a_copy_against_that_in_the_project() {
    let roots = [
        (ProjectRoot { path: "/home/me/app".into(), original: None }, "../other/a"),
        (
            ProjectRoot { path: "/copies/w/app".into(), original: Some("/home/me/app".into()) },
            "../../../home/me/other/a",
        ),
    ];
    for (root, outside) in roots {
        for (pattern, matched) in [
            ("/home/me/app/*", [true, true, false]),
            ("/home/*", [true, true, true]),
            ("/home/**/*.pem", [true, false, false]),
            ("/home/*/app/secret/*", [false, true, false]),
            ("/home/me/other/*", [false, false, true]),
            ("/copies/*", [false, false, false]),
        ] {
            let rules = rules(&[("*", "*", Allow), ("*", pattern, Deny)]);
            let policy = Policy { root: Some(root.clone()), ..Policy::new(rules) };
            assert_eq!(
                ["a.pem", "secret/a", outside].map(|it| policy.decide("edit", it) == Deny),
                matched,
                "{pattern}"
            );
        }
    }
}
