//! Taking over the terminal, and giving it back as it was.

use std::io::{self, BufWriter, Stdout, Write};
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
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::app::App;
use crate::view;

/// Buttons and drags, in the SGR encoding. Plain movement is left out, since it would wake the program for nothing.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1002h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1002l\x1b[?1000l";
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";
const DEFAULT_CURSOR: &str = "\x1b[0 q";

/// Whether the terminal is in our modes. A panic hook has no other way to know.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub(super) struct Terminal {
    screen: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    last_frame: Option<(Buffer, Option<Position>)>,
}

impl Terminal {
    /// `cursor` is a shape as DECSCUSR numbers them.
    pub(super) fn take(mouse: bool, cursor: u8) -> io::Result<Self> {
        restore_on_panic();
        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?;
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        let mut taken = Self { screen, last_frame: None };
        queue!(
            taken.screen.backend_mut(),
            Print(SAVE_TITLE),
            EnterAlternateScreen,
            EnableBracketedPaste,
            EnableFocusChange,
            // Lets shift+enter be told from enter. A terminal that does not know it ignores it.
            PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES),
            Print(format!("\x1b[{cursor} q")),
        )?;
        taken.capture_mouse(mouse)?;
        taken.repaint()?;
        Ok(taken)
    }

    /// Writes nothing if nothing has changed.
    pub(super) fn draw(&mut self, app: &mut App) -> io::Result<()> {
        let mut buffer = Buffer::empty(self.area()?);
        let cursor = view::draw(app, &mut buffer);
        let frame = (buffer, cursor);
        if self.last_frame.as_ref() == Some(&frame) {
            return Ok(());
        }
        queue!(self.screen.backend_mut(), terminal::BeginSynchronizedUpdate, cursor::Hide)?;
        self.screen.draw(|screen| {
            // If the window changed size just now, another frame is on its way.
            if screen.area() == frame.0.area {
                screen.buffer_mut().clone_from(&frame.0);
            }
            // Ratatui is never told to hide the cursor: it would show it again when dropped, and panic in saying that
            // it cannot, if the terminal has been closed.
            screen.set_cursor_position(cursor.unwrap_or_default());
        })?;
        if cursor.is_none() {
            queue!(self.screen.backend_mut(), cursor::Hide)?;
        }
        self.last_frame = Some(frame);
        execute!(self.screen.backend_mut(), terminal::EndSynchronizedUpdate)
    }

    /// Makes the next frame draw every cell. Unlike ratatui's `clear`, it asks the terminal nothing.
    pub(super) fn repaint(&mut self) -> io::Result<()> {
        self.last_frame = None;
        self.screen.resize(self.area()?)
    }

    pub(super) fn capture_mouse(&mut self, on: bool) -> io::Result<()> {
        self.write(if on { MOUSE_ON } else { MOUSE_OFF })
    }

    pub(super) fn set_title(&mut self, title: &str) -> io::Result<()> {
        execute!(self.screen.backend_mut(), SetTitle(one_line(title)))
    }

    pub(super) fn write(&mut self, sequence: &str) -> io::Result<()> {
        let output = self.screen.backend_mut();
        output.write_all(sequence.as_bytes())?;
        Write::flush(output)
    }

    fn area(&self) -> io::Result<Rect> {
        Ok(self.screen.size()?.into())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        give_back();
    }
}

/// Reporting stops before raw mode ends; otherwise a mouse moved in between would be echoed as text.
fn give_back() {
    if !IS_TAKEN.swap(false, Ordering::SeqCst) {
        return;
    }
    // If this fails the terminal is gone, and there is nobody to tell.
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

/// Only for a panic of the drawing thread: the interface outlives one of a worker's tasks.
fn restore_on_panic() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let (report, drawing) = (std::panic::take_hook(), std::thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if std::thread::current().id() == drawing {
                give_back();
            }
            report(panic);
        }));
    });
}
