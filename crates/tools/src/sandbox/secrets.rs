//! The files, sockets and variables that a command is not given.

use std::path::{Path, PathBuf};

use cairn_workspace::Environment;

use super::{PERMISSION, SandboxMode, is_under, real};
use crate::Context;
use crate::permission::Need;

/// A path in the home folder, the variable that moves it, and the programs that need it to publish or deploy.
const FILES: [(&str, &str, &str); 12] = [
    (".ssh", "", "git gh"),
    (".gnupg/private-keys-v1.d", "", ""),
    (".aws", "AWS_SHARED_CREDENTIALS_FILE", CLOUD_PROGRAMS),
    (".config/gcloud", "CLOUDSDK_CONFIG", CLOUD_PROGRAMS),
    (".boto", "GOOGLE_APPLICATION_CREDENTIALS", CLOUD_PROGRAMS),
    (".azure", "AZURE_CONFIG_DIR", CLOUD_PROGRAMS),
    (".kube", "KUBECONFIG", CLOUD_PROGRAMS),
    (".oci", "AWS_WEB_IDENTITY_TOKEN_FILE", CLOUD_PROGRAMS),
    (".config/doctl", "", CLOUD_PROGRAMS),
    (".terraform.d/credentials.tfrc.json", "", CLOUD_PROGRAMS),
    (".pulumi/credentials.json", "", CLOUD_PROGRAMS),
    (".docker/config.json", "", "docker podman"),
];
const CLOUD_PROGRAMS: &str = "aws gcloud az kubectl helm terraform tofu pulumi cdk sam serverless";

/// Variables, and the programs that need them to publish or deploy. Providers use some of these too.
const VARIABLES: [(&str, &str); 4] = [
    (
        "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET ARM_CLIENT_SECRET GOOGLE_CREDENTIALS",
        CLOUD_PROGRAMS,
    ),
    ("GITHUB_TOKEN", "git gh"),
    ("CLOUDFLARE_API_TOKEN CLOUDFLARE_API_KEY", "wrangler"),
    ("OPENCODE_AUTH_CONTENT", ""),
];

/// Through these, a service with all of the user's rights would act for the command.
const SYSTEM_SOCKETS: [&str; 5] =
    ["/var/run/docker.sock", "/run/containerd", "/run/podman", "/run/dbus", "/run/systemd/private"];
const SESSION_SOCKETS: [&str; 4] = ["bus", "systemd", "docker.sock", "podman"];
const HOME_SOCKETS: [&str; 4] = [".docker/run", ".docker/desktop", ".colima", ".orbstack/run"];

fn names(list: &str, name: Option<&str>) -> bool {
    list.split(' ').any(|listed| Some(listed) == name)
}

/// Real paths, which need not exist, each with whether `publisher` needs it.
pub(super) fn files(context: &Context, publisher: Option<&str>) -> Vec<(PathBuf, bool)> {
    let environment = &context.environment;
    let own = [environment.dirs().data, environment.opencode_dirs().data];
    let mut files: Vec<_> =
        own.into_iter().chain(context.confinement.configured.key_files.iter().cloned()).map(|it| (it, false)).collect();
    for (usual, variable, programs) in FILES {
        let moved = environment.var(variable).into_iter().flat_map(std::env::split_paths).filter(|it| it.is_absolute());
        files.extend(moved.chain([environment.home().join(usual)]).map(|path| (path, names(programs, publisher))));
    }
    files.into_iter().map(|(path, is_needed)| (real(path), is_needed)).collect()
}

/// What lies among those files and is no secret.
pub(super) fn exceptions(context: &Context) -> Vec<PathBuf> {
    let ssh = context.environment.home().join(".ssh").read_dir().into_iter().flatten().flatten();
    let is_public = |name: &str| name.ends_with(".pub") || ["known_hosts", "config", "allowed_signers"].contains(&name);
    let public = ssh.filter(|entry| entry.file_name().to_str().is_some_and(is_public)).map(|entry| entry.path());
    // opencode keeps worktrees among its data.
    let others = [context.tool_output.clone(), context.environment.opencode_dirs().data.join("worktree")];
    public.chain(others).map(real).collect()
}

/// The variables to leave out.
pub(super) fn variables<'a>(context: &'a Context, publisher: Option<&'a str>) -> impl Iterator<Item = &'a str> {
    let listed = VARIABLES.iter().flat_map(|(variables, _)| variables.split(' '));
    let is_needed =
        move |name: &str| VARIABLES.iter().any(|(all, programs)| names(all, Some(name)) && names(programs, publisher));
    let configured = context.confinement.configured.key_variables.iter().map(String::as_str);
    configured.chain(listed).filter(move |name| context.environment.var(name).is_some() && !is_needed(name))
}

/// Real paths of sockets and of folders with sockets, each with whether `publisher` needs it.
pub(super) fn sockets(environment: &Environment, publisher: Option<&str>) -> Vec<(PathBuf, bool)> {
    let after = |variable, start| environment.var(variable).and_then(|value| value.split_once(start)).map(|it| it.1);
    let named = [
        after("DOCKER_HOST", "unix://"),
        after("CONTAINER_HOST", "unix://"),
        after("DBUS_SESSION_BUS_ADDRESS", "unix:path="),
        after("DBUS_SYSTEM_BUS_ADDRESS", "unix:path="),
        environment.var("TMUX"),
    ];
    let named = named.into_iter().flatten().filter_map(|address| address.split([',', ';']).next());
    let session = environment.var("XDG_RUNTIME_DIR").map(Path::new);
    let in_session = session.into_iter().flat_map(|folder| SESSION_SOCKETS.map(|name| folder.join(name)));
    let in_home = HOME_SOCKETS.map(|name| environment.home().join(name));
    let all = named.chain(SYSTEM_SOCKETS).map(PathBuf::from).chain(in_session).chain(in_home);
    let is_needed = |path: &Path| {
        publisher.is_some_and(|program| names("docker podman", publisher) && path.to_string_lossy().contains(program))
    };
    all.filter(|path| path.is_absolute() && path.exists()).map(|path| (real(path.clone()), is_needed(&path))).collect()
}

/// For a file tool. A key outside the project needs `external_directory` instead.
pub(crate) fn need_to_read(path: &Path, context: &Context) -> Option<Need> {
    let confinement = &context.confinement;
    let may_hold_keys = context.contains(context.environment.home())
        || confinement.configured.key_files.iter().any(|file| context.contains(file));
    if confinement.mode == SandboxMode::Off || !may_hold_keys || !context.contains(path) {
        return None;
    }
    let is_secret = files(context, None).iter().any(|(secret, _)| path.starts_with(secret))
        && !is_under(path, &exceptions(context))
        && !is_under(path, &confinement.readable);
    let shown = path.to_string_lossy();
    is_secret.then(|| Need::named(PERMISSION, &*shown).with("reason", format!("{shown} may hold a key.")))
}
