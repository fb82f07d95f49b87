//! Carries out effects.

use std::io;
use std::sync::Arc;

use cairn_protocol::ToastVariant;
use cairn_render::text::one_line;
use futures_util::FutureExt;

use super::disk::Disk;
use super::{Runtime, clipboard, external, requests};
use crate::effect::{Effect, Input};
use crate::{Browser, Outcome};

impl Runtime {
    /// Fails only if the terminal does. Any other failure becomes an input.
    pub(super) async fn carry_out(&mut self, effects: Vec<Effect>) -> io::Result<()> {
        for effect in effects {
            match effect {
                Effect::Request(request) => {
                    let clients = self.connection.clients.clone();
                    self.tasks.spawn(async move {
                        let answer = requests::perform(&clients, (*request).clone()).await;
                        answer.map_or_else(|error| Input::Failed(request, error), Input::from)
                    });
                }
                Effect::Follow(folders) => {
                    if let Err(error) = self.connection.follow(folders).await {
                        let message = format!("Sessions in worktrees are not shown live. {error}");
                        self.report(Input::Notice(ToastVariant::Error, message));
                    }
                }
                Effect::Highlight(batch) => match self.highlighting.start(batch) {
                    Ok(tokens) => _ = self.tasks.spawn(tokens),
                    Err(error) => {
                        self.report(Input::Notice(ToastVariant::Warning, format!("Cannot highlight: {error}.")))
                    }
                },
                Effect::Copy(text) => {
                    self.terminal()?.write(&clipboard::copy_sequence(&text))?;
                    self.tasks.spawn(clipboard::copy(text, self.host.desktop, self.host.in_tmux));
                }
                Effect::OpenPage(url) => _ = self.tasks.spawn(open_page(url, self.host.browser.clone())),
                Effect::ReadClipboard => _ = self.tasks.spawn(clipboard::paste(self.host.desktop)),
                // Awaited, so that what is typed next comes after it.
                Effect::Attach { path, text } => {
                    let input = clipboard::attach(&path, text).await;
                    let effects = self.app.update(input, super::now());
                    Box::pin(self.carry_out(effects)).await?;
                }
                Effect::EditPrompt(text) => {
                    let editor = self.host.editor.clone();
                    let edited = self.lend_terminal(external::edit_text(&editor, &text)).await?;
                    self.report(edited.map_or_else(editor_failure, Input::Edited));
                }
                Effect::Export { name, text } => self.export(&name, &text).await?,
                Effect::LoadTheme(name) => self.load_theme(name),
                Effect::SavePrefs(prefs) => self.save(|disk| disk.save_prefs(&prefs)),
                Effect::SaveDraft(draft) => self.save(|disk| disk.save_draft(&draft)),
                // The result is applied at once, so that no change to the comments comes in between.
                Effect::SyncComments => {
                    let (own, mut merged) = (self.app.comments().clone(), None);
                    self.save(|disk| disk.sync_comments(&own).map(|saved| merged = Some(saved)));
                    if let Some(merged) = merged.filter(|merged| *merged != own) {
                        let effects = self.app.update(Input::Comments(merged), super::now());
                        Box::pin(self.carry_out(effects)).await?;
                    }
                }
                Effect::AddToHistory(prompt) => self.save(|disk| disk.add_to_history(&prompt)),
                Effect::Title(title) => {
                    self.terminal()?.set_title(&title)?;
                    self.title = title;
                }
                Effect::Alert(message) => self.alert(&message)?,
                Effect::CaptureMouse(on) => self.terminal()?.capture_mouse(on)?,
                Effect::Redraw => self.terminal()?.repaint(),
                Effect::Suspend => {
                    self.console = None;
                    cairn_workspace::signal::suspend()?;
                    self.take_terminal()?;
                }
                Effect::End(outcome) => self.outcome = Some(outcome),
            }
        }
        Ok(())
    }

    fn report(&mut self, input: Input) {
        self.tasks.spawn(async { input });
    }

    /// Releases the terminal for another program until `work` is done, or until Cairn gets a signal to terminate.
    async fn lend_terminal<T>(&mut self, work: impl Future<Output = io::Result<T>>) -> io::Result<io::Result<T>> {
        self.save_draft_now();
        self.console = None;
        let result = tokio::select! {
            result = work => Some(result),
            () = self.terminate.received() => None,
        };
        // A ctrl+c meanwhile was meant for the other program.
        self.interrupt.received().now_or_never();
        self.outcome = result.is_none().then_some(Outcome::Signal);
        self.take_terminal()?;
        Ok(result.unwrap_or_else(|| Err(io::ErrorKind::Interrupted.into())))
    }

    fn save_draft_now(&mut self) {
        let draft = self.app.unsent_draft();
        self.save(|disk| disk.save_draft(&draft));
    }

    async fn export(&mut self, name: &str, text: &str) -> io::Result<()> {
        let notice = match external::write_new(&self.host.directory, name, text) {
            Ok(path) => {
                let editor = self.host.editor.clone();
                if let Err(error) = self.lend_terminal(external::edit_file(&editor, &path)).await? {
                    self.report(editor_failure(error));
                }
                Input::Notice(ToastVariant::Success, format!("Exported to {}.", path.display()))
            }
            Err(error) => Input::Notice(ToastVariant::Error, format!("Cannot write {name}.md: {error}.")),
        };
        self.report(notice);
        Ok(())
    }

    fn load_theme(&mut self, name: String) {
        match self.settings.themes.iter().find(|theme| theme.name == name).map(|theme| theme.read()) {
            Some(Ok(file)) => self.report(Input::Theme(name, file)),
            Some(Err(error)) => self.report(Input::Notice(ToastVariant::Error, error.to_string())),
            None => {}
        }
    }

    fn save(&mut self, write: impl FnOnce(&mut Disk) -> io::Result<()>) {
        if let Some(Err(error)) = self.disk.as_mut().map(write) {
            let message = format!("Cannot save to {}: {error}.", self.host.state.display());
            self.report(Input::Notice(ToastVariant::Warning, message));
        }
    }

    fn alert(&mut self, message: &str) -> io::Result<()> {
        let is_on = |key: &str| self.settings.config.attention.get(key).is_none_or(|value| *value != false);
        let notification =
            if is_on("notifications") { format!("\x1b]9;Cairn: {}\x1b\\", one_line(message)) } else { String::new() };
        let bell = if is_on("sound") { "\x07" } else { "" };
        self.terminal()?.write(&(notification + bell))
    }
}

async fn open_page(url: String, browser: Option<Arc<dyn Browser>>) -> Input {
    let Some(browser) = browser else { return Input::Tick };
    match browser.open(&url).await {
        Ok(()) => Input::Tick,
        Err(error) => Input::Notice(
            ToastVariant::Warning,
            format!("No browser could be opened ({error}). Open the link yourself."),
        ),
    }
}

fn editor_failure(error: io::Error) -> Input {
    Input::Notice(ToastVariant::Error, format!("Cannot use your editor: {error}.\nHint: Set VISUAL or EDITOR."))
}
