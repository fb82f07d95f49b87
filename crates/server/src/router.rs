//! Passes a request to its handler.
//!
//! Building a router for all routes takes a noticeable part of the program's start, and most commands use only a few. So
//! a router is built for the routes that a path may match, when the first such request arrives.

use std::collections::HashMap;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{Method, StatusCode, Uri};
use parking_lot::Mutex;
use tower::ServiceExt;

use crate::api::{self, Route};
use crate::app::App;
use crate::failure::Failure;
use crate::{routes, shares};

pub(crate) struct LazyRouter {
    routes: Vec<Route>,
    /// The key lists the indexes of a router's routes.
    built: Mutex<HashMap<Vec<usize>, Router>>,
}

impl LazyRouter {
    pub(crate) fn new() -> Self {
        Self { routes: api::routes(routes::all), built: Mutex::default() }
    }

    pub(crate) async fn answer(&self, app: &App, request: Request) -> Response {
        self.router_for(app, request.uri().path()).oneshot(request).await.into_response()
    }

    fn router_for(&self, app: &App, path: &str) -> Router {
        let build = |indexes: &Vec<usize>| {
            // The pages of shared sessions are not among the API's routes.
            let router = if indexes.is_empty() { shares::router() } else { Router::new() };
            let router = indexes.iter().fold(router, |router, index| self.routes[*index].add_to(router));
            router.fallback(no_route).method_not_allowed_fallback(no_method).with_state(app.clone())
        };
        let indexes = (0..self.routes.len()).filter(|index| self.routes[*index].may_match(path)).collect();
        self.built.lock().entry(indexes).or_insert_with_key(build).clone()
    }
}

async fn no_route(uri: Uri) -> Failure {
    let cause = format!("There is no route {}.", uri.path());
    Failure::named(StatusCode::NOT_FOUND, "NotFoundError", &cause, Some("GET /doc lists the routes."))
}

async fn no_method(method: Method, uri: Uri) -> Failure {
    let cause = format!("{} does not take {method}.", uri.path());
    Failure::named(StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", &cause, Some("GET /doc lists the routes."))
}
