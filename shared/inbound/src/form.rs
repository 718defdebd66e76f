//! What a browser is shown: the form drawn from a route's schema, and what follows posting one.

use axum::{
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use hookweir_core::{
    desk::{Desk, Violation},
    json::Json,
    path,
};
use html_escape::encode_quoted_attribute as escape;
use serde_json::Value;

use crate::answer::set;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'";

fn page(status: StatusCode, desk: &Desk, content: &str) -> Response {
    let named = desk.schema.as_ref().and_then(|schema| schema.document["title"].as_str());
    let title = escape(desk.settings.form.title.as_deref().or(named).unwrap_or(&desk.settings.name));
    let html = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <meta name=robots content=noindex><title>{title}</title><style>{}</style><main><h1>{title}</h1>{content}</main>",
        include_str!("form.css")
    );
    // The page's address is the route's URL, which no other site should learn.
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (status, headers, Html(html)).into_response()
}

/// `posted` and `errors` are those of a post that did not fit.
pub(crate) fn form(desk: &Desk, posted: Option<&Json>, errors: &[Violation]) -> Response {
    let schema = desk.schema.as_ref().map_or(&Value::Null, |schema| &schema.document);
    let properties = || schema["properties"].as_object().into_iter().flatten();
    let is_of = |error: &Violation, name: &str| error.path.split('.').next() == Some(&path::join("", name));
    let alert = |text: &str| format!("<span role=alert>{}</span>", escape(text));
    let mut html = schema["description"].as_str().map_or_else(String::new, |text| format!("<p>{}</p>", escape(text)));
    html += "<form method=post>";
    for error in errors.iter().filter(|error| !properties().any(|(name, _)| is_of(error, name))) {
        html += &alert(&format!("{}: {}", error.path, error.message));
    }
    for (name, property) in properties() {
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|own| own == name));
        let values = match posted {
            Some(posted) => posted.get(name).map_or_else(Vec::new, |value| {
                let items = value.items().unwrap_or(std::slice::from_ref(value));
                items.iter().map(|item| item.to_text().into_owned()).collect()
            }),
            None => Vec::from_iter(property.get("default").map(plain)),
        };
        let label = escape(property["title"].as_str().unwrap_or(name));
        html += &format!(
            "<label>{label}{}{}",
            if is_required { " *" } else { "" },
            control(name, property, is_required, &values)
        );
        html.extend(property["description"].as_str().map(|text| format!("<small>{}</small>", escape(text))));
        html.extend(errors.iter().filter(|error| is_of(error, name)).map(|error| alert(&error.message)));
        html += "</label>";
    }
    page(
        if errors.is_empty() { StatusCode::OK } else { StatusCode::BAD_REQUEST },
        desk,
        &(html + "<button>Send</button></form>"),
    )
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn control(name: &str, property: &Value, is_required: bool, values: &[String]) -> String {
    let (kind, value) = (property["type"].as_str(), escape(values.first().map_or("", String::as_str)));
    let common = format!("name=\"{}\"{}", escape(name), if is_required { " required" } else { "" });
    if let Some(choices) = property["enum"].as_array().or(property["items"]["enum"].as_array()) {
        let option = |choice: String| {
            format!(
                "<option value=\"{0}\"{1}>{0}",
                escape(&choice),
                if values.contains(&choice) { " selected" } else { "" }
            )
        };
        let options: String = choices.iter().map(plain).map(option).collect();
        let start = if kind == Some("array") { " multiple>" } else { "><option value=\"\">" };
        return format!("<select {common}{start}{options}</select>");
    }
    let bounds = [("minLength", "minlength"), ("maxLength", "maxlength"), ("minimum", "min"), ("maximum", "max")];
    let bounds: String = bounds
        .iter()
        .filter_map(|(key, attribute)| Some(format!(" {attribute}={}", property[key].as_number()?)))
        .collect();
    let input = match (kind, property["format"].as_str()) {
        (Some("boolean"), _) => {
            return format!(
                "<input type=checkbox {common} value=true{}>",
                if value == "true" { " checked" } else { "" }
            );
        }
        (Some("integer"), _) => "number",
        (Some("number"), _) => "number step=any",
        (_, Some(format @ ("email" | "date"))) => format,
        (_, Some("uri")) => "url",
        _ if property["maxLength"].as_u64() > Some(200) => {
            return format!("<textarea rows=6 {common}{bounds}>\n{value}</textarea>");
        }
        _ => "text",
    };
    format!("<input type={input} {common}{bounds} value=\"{value}\">")
}

/// For a browser whose form was accepted, if the route has anything to show it.
pub(crate) fn thanks(desk: &Desk) -> Option<Response> {
    let form = &desk.settings.form;
    let Some(target) = form.redirect.as_deref().and_then(|text| url::Url::parse(text).ok()) else {
        return form
            .hosted
            .then(|| page(StatusCode::OK, desk, "<p role=status>Thank you. Your form has been received.</p>"));
    };
    let mut response = StatusCode::SEE_OTHER.into_response();
    set(&mut response, header::LOCATION, target.as_str());
    Some(response)
}
