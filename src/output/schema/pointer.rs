//! JSON Pointers, as the fragment of a `$ref` writes them.

use percent_encoding::percent_decode_str;

use crate::json::Node;

pub fn follow_pointer<'d>(base: Node<'d>, pointer: &str) -> Option<Node<'d>> {
    let pointer = percent_decode_str(pointer).decode_utf8_lossy();
    let mut steps = pointer.split('/');
    steps.next().filter(|first| first.is_empty())?;
    steps.try_fold(base, |node, step| {
        let member = node.get(&step.replace("~1", "/").replace("~0", "~"));
        member.or(step.parse().map_or(member, |index| node.at(index))).if_set()
    })
}
