//! Sets up the terminal for the interface, and restores it afterwards.

use std::io::{self, BufWriter, Stdout};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use cairn_render::text::one_line;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange, KeyboardEnhancementFlags,
    PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::{Print, ResetColor};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen, SetTitle};
use crossterm::{cursor, execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::app::App;
use crate::view;

/// Reports buttons and drags, in the SGR encoding. Plain movement is off, since it would wake the program needlessly.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";
const DEFAULT_CURSOR: &str = "\x1b[0 q";

/// Whether the terminal is set up for the interface. It is a static so that the panic hook can read it.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub(super) struct Terminal {
    /// Ratatui's own `Terminal` would keep two more copies of the screen, and has no way to skip an unchanged frame.
    screen: CrosstermBackend<BufWriter<Stdout>>,
    last_frame: Option<(Buffer, Option<Position>)>,
}

impl Terminal {
    /// `cursor` is a shape as DECSCUSR numbers them.
    pub(super) fn take(mouse: bool, cursor: u8) -> io::Result<Self> {
        restore_on_panic();
        let screen = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        let mut taken = Self { screen, last_frame: None };
        queue!(
            taken.screen,
            Print(SAVE_TITLE),
            EnterAlternateScreen,
            EnableBracketedPaste,
            EnableFocusChange,
            // Distinguishes shift+enter from enter. A terminal without support ignores it.
            PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES),
            Print(format!("\x1b[{cursor} q")),
        )?;
        taken.capture_mouse(mouse)?;
        Ok(taken)
    }

    /// Writes nothing if nothing has changed.
    pub(super) fn draw(&mut self, app: &mut App) -> io::Result<()> {
        let area = Rect::from(self.screen.size()?);
        let mut buffer = Buffer::empty(area);
        let cursor = view::draw(app, &mut buffer);
        let frame = (buffer, cursor);
        if self.last_frame.as_ref() == Some(&frame) {
            return Ok(());
        }
        queue!(self.screen, terminal::BeginSynchronizedUpdate, cursor::Hide)?;
        let shown = match self.last_frame.take() {
            Some((shown, _)) if shown.area == area => shown,
            _ => {
                queue!(self.screen, terminal::Clear(terminal::ClearType::All))?;
                Buffer::empty(area)
            }
        };
        self.screen.draw(shown.diff_iter(&frame.0))?;
        if let Some(Position { x, y }) = cursor {
            queue!(self.screen, cursor::MoveTo(x, y), cursor::Show)?;
        }
        self.last_frame = Some(frame);
        execute!(self.screen, terminal::EndSynchronizedUpdate)
    }

    /// Makes the next frame draw every cell.
    pub(super) fn repaint(&mut self) {
        self.last_frame = None;
    }

    pub(super) fn capture_mouse(&mut self, on: bool) -> io::Result<()> {
        self.write(if on { MOUSE_ON } else { MOUSE_OFF })
    }

    pub(super) fn set_title(&mut self, title: &str) -> io::Result<()> {
        execute!(self.screen, SetTitle(one_line(title)))
    }

    pub(super) fn write(&mut self, sequence: &str) -> io::Result<()> {
        execute!(self.screen, Print(sequence))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Restores the terminal. Mouse reporting stops before raw mode ends, or a mouse event could be echoed as text.
fn restore() {
    if !IS_TAKEN.swap(false, Ordering::SeqCst) {
        return;
    }
    // If this fails the terminal is gone, so the error cannot be shown.
    _ = execute!(
        io::stdout(),
        Print(MOUSE_OFF),
        DisableFocusChange,
        DisableBracketedPaste,
        PopKeyboardEnhancementFlags,
        terminal::EndSynchronizedUpdate,
        ResetColor,
        Print(DEFAULT_CURSOR),
        LeaveAlternateScreen,
        cursor::Show,
        Print(RESTORE_TITLE),
    );
    _ = terminal::disable_raw_mode();
}

/// Installs a hook that restores the terminal if the main loop panics. The interface survives a panic in any other
/// task, even on the same thread. Such a panic is logged, since printing it would corrupt the screen.
fn restore_on_panic() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let running = || (std::thread::current().id(), tokio::task::try_id());
        let (report, drawing) = (std::panic::take_hook(), running());
        std::panic::set_hook(Box::new(move |panic| {
            if running() == drawing {
                restore();
            }
            if IS_TAKEN.load(Ordering::SeqCst) { tracing::error!("{panic}") } else { report(panic) }
        }));
    });
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Starts itself again in a terminal, to panic there.
    #[tokio::test]
    async fn only_a_panic_of_the_loop_gives_the_terminal_back() {
        if std::env::var_os("IN_TERMINAL").is_some() {
            let mut terminal = Terminal::take(true, 0).unwrap();
            tokio::spawn(async { panic!("in a task") }).await.unwrap_err();
            std::thread::spawn(|| panic!("in a thread")).join().unwrap_err();
            terminal.write("still drawing").unwrap();
            // The report is printed before anything is dropped, so the hook alone must do it.
            std::mem::forget(terminal);
            panic!("in the loop");
        }
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["only_a_panic_of_the_loop", "--nocapture"]).env("IN_TERMINAL", "1");
        let mut terminal = cairn_testkit::Terminal::start(&again, 100, 36);
        assert_eq!(terminal.wait(), 101);
        assert!(terminal.has_first_modes());
        let output = terminal.output();
        let places = ["still drawing", MOUSE_OFF, "\x1b[?1049l", "in the loop"].map(|text| output.find(text).unwrap());
        assert!(places.is_sorted() && !output.contains("in a t"), "{output:?}");
    }
}
