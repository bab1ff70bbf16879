//! `/openapi.json`, made from the list of routes and their handlers' types.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::call::Call;
use super::gate::Audience;
use super::{TENANT_HEADER, routes};
use crate::error::Result;

pub fn document(_: &Call, (): ()) -> Result<Value> {
    let mut schemas = SchemaSettings::draft2020_12()
        .with(|it| it.definitions_path = "/components/schemas".into())
        .into_generator();
    let failure = json!({
        "description": "A refusal or a failure, with its cause",
        "content": {"application/json": {"schema": {"type": "object", "required": ["detail"]}}, "text/plain": {"schema": {"type": "string"}}},
    });
    let mut paths = json!({});
    for route in routes() {
        let Some(describe) = route.describe else { continue };
        let path = route.path.replace('*', "");
        let holes = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let holes = holes.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string", "minLength": 1}}));
        let who = match route.audience {
            Audience::Anyone => "It needs no token.",
            Audience::Readers => "For any token.",
            Audience::Writers => "For any token that may write.",
            Audience::Owner | Audience::Browser => "For the owner's token.",
        };
        let mut entry = json!({
            "operationId": format!("{}{}", route.method, path.replace(['{', '}'], "").replace(['/', '.', '-'], "_")).to_lowercase(),
            "description": who,
            "parameters": Vec::from_iter(holes),
            "security": if route.audience == Audience::Anyone { json!([]) } else { json!([{"key": []}, {"bearer": []}]) },
            "responses": {"200": {"description": "Done"}, "default": {"$ref": "#/components/responses/Failure"}},
        });
        describe(&mut entry, &mut schemas);
        paths[path][route.method.as_str().to_lowercase()] = entry;
    }
    let about = format!(
        "Memory for AI agents. The owner's token chooses a tenant by the header {TENANT_HEADER}, or by ?agent_id=."
    );
    Ok(json!({
        "openapi": "3.1.0",
        "info": {"title": "mnemo", "version": env!("CARGO_PKG_VERSION"), "description": about},
        "paths": paths,
        "components": {
            "schemas": schemas.take_definitions(true),
            "responses": {"Failure": failure},
            "securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-API-KEY"}, "bearer": {"type": "http", "scheme": "bearer"}},
        },
    }))
}
