//! Builds both the list of routes and the OpenAPI document from one list of handlers.

use axum::Router;
use axum::routing::{MethodFilter, MethodRouter};
use cairn_protocol::{ApiError, VERSION};
use utoipa::openapi::path::{HttpMethod, Operation, ParameterBuilder, ParameterIn};
use utoipa::openapi::{Content, Info, OpenApi, Paths, Ref, RefOr, Required, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::PathItemExt;
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::app::App;

/// Adds handlers of the calling file, each with a `#[utoipa::path]`, to an [`Api`].
macro_rules! add {
    ($api:expr, $($handler:ident),+ $(,)?) => {
        $(pastey::paste! {
            $api.add::<[<__path_ $handler>]>(
                |method| axum::routing::on(method, $handler),
                || utoipa_axum::routes!($handler),
            );
        })+
    };
}
pub(crate) use add;

/// Describing the routes takes far longer than routing them, so it is done only when the document is asked for.
pub(crate) enum Api {
    Routing(Vec<Route>),
    Describing(Box<OpenApiRouter<App>>),
}

pub(crate) struct Route {
    path: String,
    methods: Vec<HttpMethod>,
    handler: fn(MethodFilter) -> MethodRouter<App>,
}

impl Route {
    /// Whether `path` has this route's segments, with anything in the place of a parameter.
    pub(crate) fn may_match(&self, path: &str) -> bool {
        let mut given = path.split('/');
        let matches = |segment: &str| given.next().is_some_and(|given| given == segment || segment.contains('{'));
        self.path.split('/').all(matches) && given.next().is_none()
    }

    pub(crate) fn add_to(&self, router: Router<App>) -> Router<App> {
        let add = |router: Router<App>, method: &HttpMethod| {
            router.route(&self.path, (self.handler)(method.to_method_filter()))
        };
        self.methods.iter().fold(router, add)
    }
}

impl Api {
    pub(crate) fn add<P: utoipa::Path>(
        &mut self,
        handler: fn(MethodFilter) -> MethodRouter<App>,
        describe: fn() -> UtoipaMethodRouter<App>,
    ) {
        self.add_route(Route { path: P::path(), methods: P::methods(), handler }, describe);
    }

    fn add_route(&mut self, route: Route, describe: fn() -> UtoipaMethodRouter<App>) {
        match self {
            Self::Routing(routes) => routes.push(route),
            Self::Describing(document) => **document = std::mem::take(&mut **document).routes(describe()),
        }
    }
}

pub(crate) fn routes(add_routes: fn(&mut Api)) -> Vec<Route> {
    let mut api = Api::Routing(Vec::new());
    add_routes(&mut api);
    if let Api::Routing(routes) = api { routes } else { Vec::new() }
}

pub(crate) fn document(add_routes: fn(&mut Api)) -> OpenApi {
    let empty = || OpenApi::new(Info::new("Cairn", VERSION), Paths::new());
    let mut api = Api::Describing(Box::new(OpenApiRouter::with_openapi(empty())));
    add_routes(&mut api);
    let Api::Describing(described) = api else { return empty() };
    let mut document = described.into_openapi();

    let mut schemas = vec![("ApiError".to_owned(), ApiError::schema())];
    ApiError::schemas(&mut schemas);
    document.components.get_or_insert_default().schemas.extend(schemas);
    for (path, item) in &mut document.paths.paths {
        for operation in [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete] {
            operation.iter_mut().for_each(|operation| complete(path, operation));
        }
    }
    document
}

/// Adds the parameters and the error response that all routes share, so that no handler has to repeat them.
fn complete(path: &str, operation: &mut Operation) {
    let text =
        |name: &str, place| ParameterBuilder::new().name(name).parameter_in(place).schema(Some(String::schema()));
    let parameters = operation.parameters.get_or_insert_default();
    parameters.retain(|parameter| !matches!(parameter, RefOr::T(known) if known.parameter_in == ParameterIn::Path));
    for name in path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}')) {
        parameters.push(text(name, ParameterIn::Path).required(Required::True).build().into());
    }
    if !path.starts_with("/global/") {
        parameters.push(text("directory", ParameterIn::Query).required(Required::False).build().into());
    }
    let refusal = ResponseBuilder::new()
        .description("The cause of a refusal or failure, and the next step")
        .content("application/json", Content::new(Some(Ref::from_schema_name("ApiError"))));
    operation.responses.responses.insert("default".to_owned(), refusal.into());
}
