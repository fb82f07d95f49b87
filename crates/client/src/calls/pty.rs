//! Terminals. Their output travels over a WebSocket, which this client does not open.

use cairn_protocol::{CreatePty, InstalledShell, Pty, PtyId, PtyTicket, UpdatePty};
use http::Method;

use crate::{Client, Result};

impl Client {
    pub async fn ptys(&self) -> Result<Vec<Pty>> {
        self.get("/pty").json().await
    }

    pub async fn pty(&self, id: &PtyId) -> Result<Pty> {
        self.get(format!("/pty/{id}")).json().await
    }

    pub async fn create_pty(&self, input: &CreatePty) -> Result<Pty> {
        self.post("/pty").body(input).json().await
    }

    pub async fn update_pty(&self, id: &PtyId, input: &UpdatePty) -> Result<Pty> {
        self.call(Method::PUT, format!("/pty/{id}")).body(input).json().await
    }

    pub async fn remove_pty(&self, id: &PtyId) -> Result<()> {
        self.call(Method::DELETE, format!("/pty/{id}")).done().await
    }

    pub async fn pty_ticket(&self, id: &PtyId) -> Result<PtyTicket> {
        self.post(format!("/pty/{id}/connect-token")).json().await
    }

    pub async fn shells(&self) -> Result<Vec<InstalledShell>> {
        self.get("/pty/shells").json().await
    }
}
