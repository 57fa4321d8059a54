//! A script, and how it is called.

use std::rc::Rc;

use crate::eval::template::Template;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    JavaScript,
    Python,
}

#[derive(Clone)]
pub enum Script {
    /// An expression, or the body of a function.
    Inline {
        language: Language,
        code: Template,
    },
    File(ScriptFile),
    /// A command and its first arguments.
    Command(Vec<String>),
}

#[derive(Clone)]
pub struct ScriptFile {
    pub language: Language,
    pub path: String,
    /// The function that follows the path's colon.
    pub name: Option<String>,
    pub code: Rc<str>,
}

/// How a script is called where it stands in a suite.
#[derive(Clone, Copy)]
pub struct Signature<'a> {
    /// What inline code calls its arguments.
    pub parameters: &'a [&'a str],
    /// The function of a Python file whose path names none. None runs the file as a script.
    pub python_name: Option<&'a str>,
    /// Inline code of several lines may be one expression too, or a function to call.
    pub is_expression: bool,
    /// The argument that a JavaScript function may change in place instead of returning it.
    pub changes: Option<usize>,
}

impl<'a> Signature<'a> {
    pub const TRANSFORM: Signature<'static> = Signature::new(&["output", "context"], Some("get_transform"));
    pub const ASSERTION: Signature<'static> = Signature::new(&["output", "context"], Some("get_assert"));

    pub const fn new(parameters: &'a [&'a str], python_name: Option<&'a str>) -> Self {
        Self { parameters, python_name, is_expression: false, changes: None }
    }

    pub const fn expression(parameters: &'a [&'a str]) -> Self {
        Self { is_expression: true, ..Self::new(parameters, Some("get_transform")) }
    }

    /// Inline Python as a module whose function is `main`.
    pub fn python_module(&self, code: &str) -> String {
        let code = code.trim_end();
        let is_expression = !code.contains('\n') && !code.starts_with("return ");
        let body = if is_expression { format!("return {code}") } else { code.into() };
        let indented: String = body.lines().map(|line| format!("    {line}\n")).collect();
        format!("import json, math\ndef main({}):\n{indented}", self.parameters.join(", "))
    }
}

impl Script {
    /// How results show it.
    pub fn source(&self) -> String {
        match self {
            Self::Inline { .. } => "inline code".into(),
            Self::File(ScriptFile { path, name: Some(name), .. }) => format!("file://{path}:{name}"),
            Self::File(ScriptFile { path, .. }) => format!("file://{path}"),
            Self::Command(words) => format!("exec:{}", words.join(" ")),
        }
    }

    pub fn is_python(&self) -> bool {
        matches!(
            self,
            Self::Inline { language: Language::Python, .. }
                | Self::File(ScriptFile { language: Language::Python, .. })
        )
    }
}
