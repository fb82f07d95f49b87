//! The key files, sockets and variables that a sandboxed command may not access.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cairn_workspace::Environment;

use super::{PERMISSION, SandboxMode, is_under, real};
use crate::Context;
use crate::permission::Need;

/// A path in the home folder, the variable that overrides it, and the programs that need it to publish or deploy.
const FILES: [(&str, &str, &str); 21] = [
    (".terraformrc", "TF_CLI_CONFIG_FILE", CLOUD_PROGRAMS),
    (".vault-token", "", CLOUD_PROGRAMS),
    (".s3cfg", "", ""),
    (".fly/config.yml", "", "fly flyctl"),
    (".wrangler/config", "", "wrangler"),
    (".config/.wrangler/config", "", "wrangler"),
    (".local/share/com.vercel.cli", "", "vercel"),
    (".config/netlify", "", "netlify"),
    (".config/configstore/firebase-tools.json", "", "firebase"),
    (".pypirc", "", "twine uv poetry"),
    (".gem/credentials", "", "gem"),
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
const CLOUD_PROGRAMS: &str = "aws gcloud gsutil az kubectl helm terraform tofu pulumi cdk sam serverless";

/// Variables, and the programs that need them to publish or deploy. Providers use some of these too.
const VARIABLES: [(&str, &str); 9] = [
    (
        "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AZURE_CLIENT_SECRET AZURE_STORAGE_KEY ARM_CLIENT_SECRET GOOGLE_CREDENTIALS \
        CLOUDSDK_AUTH_ACCESS_TOKEN DIGITALOCEAN_TOKEN DIGITALOCEAN_ACCESS_TOKEN PULUMI_ACCESS_TOKEN VAULT_TOKEN \
        TF_TOKEN_app_terraform_io",
        CLOUD_PROGRAMS,
    ),
    ("GITHUB_TOKEN", "git gh"),
    ("CLOUDFLARE_API_TOKEN CLOUDFLARE_API_KEY", "wrangler"),
    ("FLY_API_TOKEN", "fly flyctl"),
    ("VERCEL_TOKEN", "vercel"),
    ("NETLIFY_AUTH_TOKEN", "netlify"),
    ("FIREBASE_TOKEN", "firebase"),
    ("CARGO_REGISTRY_TOKEN", "cargo"),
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

/// The real paths of those that exist, each with whether `publisher` needs it.
pub(super) fn files(context: &Context, publisher: Option<&str>) -> Vec<(PathBuf, bool)> {
    let environment = &context.environment;
    let own = [environment.dirs().data, environment.opencode_dirs().data];
    let mut files: Vec<_> =
        own.into_iter().chain(context.confinement.configured.key_files.iter().cloned()).map(|it| (it, false)).collect();
    for (usual, variable, programs) in FILES {
        let moved = environment.var(variable).into_iter().flat_map(std::env::split_paths).filter(|it| it.is_absolute());
        files.extend(moved.chain([environment.home().join(usual)]).map(|path| (path, names(programs, publisher))));
    }
    let with_targets = |(path, is_needed)| with_link_targets(path).into_iter().map(move |path| (path, is_needed));
    let git_keys = git_keys(environment).into_iter().map(|path| (path, false));
    files.into_iter().flat_map(with_targets).chain(git_keys).collect()
}

/// The real paths of the keys with which git connects and signs. They are among [`files`].
pub(super) fn git_keys(environment: &Environment) -> Vec<PathBuf> {
    let folders = [environment.home().join(".ssh"), gnupg(environment).join("private-keys-v1.d")];
    folders.into_iter().flat_map(with_link_targets).collect()
}

pub(super) fn gnupg(environment: &Environment) -> PathBuf {
    environment.var("GNUPGHOME").map_or_else(|| environment.home().join(".gnupg"), PathBuf::from)
}

/// The sockets of `gpg-agent`, which exports a private key to any client that asks.
pub(super) fn gpg_agents(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let session = environment.var("XDG_RUNTIME_DIR").map(|folder| Path::new(folder).join("gnupg"));
    session.into_iter().chain([gnupg(environment)]).map(|folder| folder.join("S.gpg-agent"))
}

/// `path` and the files that the links directly in it point to, if they exist. Dotfile managers link single files.
fn with_link_targets(path: PathBuf) -> Vec<PathBuf> {
    if !path.exists() {
        return Vec::new();
    }
    let entries = path.read_dir().into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())).map(|entry| entry.path());
    links.filter(|link| link.is_file()).chain([path.clone()]).map(real).collect()
}

/// The paths inside the folders of [`files`] that are not secret.
pub(super) fn exceptions(context: &Context) -> Vec<PathBuf> {
    let ssh = context.environment.home().join(".ssh").read_dir().into_iter().flatten().flatten();
    let is_public = |name: &str| {
        name.ends_with(".pub") || ["known_hosts", "conf", "allowed_signers"].iter().any(|start| name.starts_with(start))
    };
    let public = ssh.filter(|entry| entry.file_name().to_str().is_some_and(is_public)).map(|entry| entry.path());
    // opencode keeps worktrees among its data.
    let others = [context.saved_outputs.folder.clone(), context.environment.opencode_dirs().data.join("worktree")];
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
    let all = all.chain([environment.dirs().sockets()]);
    let is_needed = |path: &Path| {
        publisher.is_some_and(|program| names("docker podman", publisher) && path.to_string_lossy().contains(program))
    };
    all.filter(|path| path.is_absolute() && path.exists()).map(|path| (real(path.clone()), is_needed(&path))).collect()
}

/// The key files that a file tool may read only with the `sandbox` permission, whatever `external_directory` allows.
pub(crate) struct Keys<'a> {
    context: &'a Context,
    may_be_in_project: bool,
    /// The blocked paths and their exceptions.
    listed: OnceLock<[Vec<PathBuf>; 2]>,
}

impl<'a> Keys<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        let may_be_in_project = context.contains(context.environment.home())
            || context.confinement.configured.key_files.iter().any(|file| context.contains(file))
            || git_keys(&context.environment).iter().any(|file| context.contains(file));
        Self { context, may_be_in_project, listed: OnceLock::new() }
    }

    pub(crate) fn need_to_read(&self, path: &Path) -> Option<Need> {
        let context = self.context;
        if context.confinement.mode == SandboxMode::Off || (context.contains(path) && !self.may_be_in_project) {
            return None;
        }
        let [closed, open] = self.listed.get_or_init(|| {
            let closed = files(context, None).into_iter().map(|(path, _)| path);
            let open = exceptions(context).into_iter().chain(context.confinement.readable.iter().cloned().map(real));
            [closed.filter(|folder| !context.directory.starts_with(folder)).collect(), open.collect()]
        });
        let shown = path.to_string_lossy();
        (is_under(path, closed) && !is_under(path, open))
            .then(|| Need::named(PERMISSION, &*shown).with("reason", format!("{shown} may hold a key.")))
    }
}
