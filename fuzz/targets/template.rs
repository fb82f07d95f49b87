//! `TEMPLATE|ARGUMENTS`: the pieces of a template make up all of it, and arguments go in once, as text.

#![no_main]

use cairn_engine::fuzzing::fill;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((template, arguments)) = text.split_once('|') else { return };
    let filled = fill(template, arguments);
    if !template.replace("$ARGUMENTS", "_").contains('$') {
        assert_eq!(filled, template.replace("$ARGUMENTS", arguments));
    }
    // The signs that mean something in a template mean nothing in its arguments.
    if !text.contains(['①', '②', '③']) {
        let disguised = arguments.replace('$', "①").replace('`', "②").replace('@', "③");
        assert_eq!(fill(template, &disguised).replace('①', "$").replace('②', "`").replace('③', "@"), filled);
    }
});
