//! Where each protocol lets a request define and withdraw tools.

use crate::chat::Protocol;
use crate::json::Node;

/// The fields are looked up once, however many tools share them.
#[derive(Clone, Copy)]
pub struct Namespace<'d> {
    pub name: Node<'d>,
    pub description: Node<'d>,
}

/// One step in the making of a request's set of tools.
#[derive(Clone, Copy)]
pub enum Change<'d> {
    Define {
        tool: Node<'d>,
        namespace: Option<Namespace<'d>>,
        /// It comes from a search, so it is not deferred, whatever it says.
        is_loaded: bool,
    },
    /// Offers again the tools that the reference selects.
    Restore(Node<'d>),
    Withdraw(Node<'d>),
    WithdrawAll,
}

/// In the order in which they take effect.
pub fn changes(body: Node<'_>, protocol: Protocol) -> Vec<Change<'_>> {
    let mut changes = Changes(Vec::new());
    changes.define_all(body.get("tools"), false);
    match protocol {
        Protocol::OpenAiResponses => {
            for item in body.get("input").items() {
                changes.read_item(item);
            }
        }
        Protocol::Anthropic => {
            let instructions =
                body.get("messages").items().filter(|message| message.get("role").is("system"));
            for block in instructions.flat_map(|message| message.get("content").items()) {
                changes.read_block(block);
            }
        }
        _ => {}
    }
    changes.0
}

/// The definitions in one list of tools.
pub fn listed(tools: Node<'_>) -> Vec<Change<'_>> {
    let mut changes = Changes(Vec::new());
    changes.define_all(tools, false);
    changes.0
}

/// Every tool that the request defines, withdrawn or not.
pub fn definitions(body: Node<'_>, protocol: Protocol) -> impl Iterator<Item = Node<'_>> {
    changes(body, protocol).into_iter().filter_map(|change| match change {
        Change::Define { tool, .. } => Some(tool),
        _ => None,
    })
}

struct Changes<'d>(Vec<Change<'d>>);

impl<'d> Changes<'d> {
    fn define_all(&mut self, tools: Node<'d>, is_loaded: bool) {
        for tool in tools.items() {
            self.define(tool, None, is_loaded);
        }
    }

    /// The parser's limit on nesting bounds the recursion.
    fn define(&mut self, tool: Node<'d>, namespace: Option<Namespace<'d>>, is_loaded: bool) {
        if tool.get("type").is("namespace") {
            let namespace = Namespace { name: tool.get("name"), description: tool.get("description") };
            for member in tool.get("tools").items() {
                self.define(member, Some(namespace), is_loaded);
            }
        } else {
            self.0.push(Change::Define { tool, namespace, is_loaded });
        }
    }

    /// Any item that lists tools counts, so that a new kind of item hides none from a budget.
    fn read_item(&mut self, item: Node<'d>) {
        let Some(tools) = item.get("tools").if_set() else { return };
        let kind = item.get("type");
        // These are an MCP server's tools, which that server's own entry stands for.
        if kind.is("mcp_list_tools") {
            return;
        }
        self.define_all(tools, kind.is("tool_search_output"));
        if tools.get("replace").is_set() {
            self.0.push(Change::WithdrawAll);
        }
        self.0.extend(tools.get("remove").items().map(Change::Withdraw));
        for entry in tools.get("replace").items().chain(tools.get("add").items()) {
            match entry.get("reference").if_set() {
                Some(reference) => self.0.push(Change::Restore(reference)),
                None => self.define(entry.get("definition").or(entry), None, false),
            }
        }
    }

    fn read_block(&mut self, block: Node<'d>) {
        let Some(tool) = block.get("tool").if_set() else { return };
        let is_reference = tool.get("type").as_str().is_some_and(|kind| kind.ends_with("_reference"));
        if block.get("type").is("tool_removal") {
            self.0.push(Change::Withdraw(tool));
        } else if is_reference {
            self.0.push(Change::Restore(tool));
        } else {
            self.define(tool.get("definition").or(tool), None, true);
        }
    }
}
