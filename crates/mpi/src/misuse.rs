//! Programs that must not compile.
//!
//! Such a test would also pass for a typing mistake, so each has a twin that differs in one place, and must compile.

/// Makes two tests of each row: `name: before, [wrong | right], after;`.
macro_rules! misuses {
    ($($name:ident: $before:literal [$wrong:literal | $right:literal] $after:literal;)*) => {$(
        #[doc = misuses!(@ "compile_fail", $before, $wrong, $after)]
        #[doc = misuses!(@ "no_run", $before, $right, $after)]
        mod $name {}
    )*};
    (@ $kind:literal, $($code:literal),*) => {
        concat!(
            "```", $kind, "\nuse tutti_mpi::{op::*, *};\nrun(|world| {\nlet mut data = vec![0_u8; 4];\n",
            $($code,)*
            "\nOk(())\n});\n```"
        )
    };
}

misuses! {
    a_bool: "world.receive_one::<" ["bool" | "u8"] ">(0, 0)?;";
    a_char: "world.receive::<" ["char" | "u32"] ">(0, 0)?;";
    a_reference: "world.send(&[" ["&1" | "1"] "], 0, 0)?;";
    an_enum: "#[derive(Clone, Copy, Data)] " ["enum Kind { A }" | "struct Kind(u8);"] "";
    a_union: "#[derive(Clone, Copy, Data)] " ["union" | "struct"] " Either { a: u8, b: u32 }";
    a_field_that_is_not_data: "#[derive(Clone, Copy, Data)] struct Flag(" ["bool" | "u8"] ");";
    a_parameter_that_is_not_data:
        "#[derive(Clone, Copy, Data)] struct Any<T>(T); world.send(&[Any(" ["true" | "1"] ")], 0, 0)?;";
    a_type_with_no_data: "world.send(&[[0_u8; " ["0" | "1"] "]], 0, 0)?;";
    data_without_unsafe:
        "#[derive(Clone, Copy)] struct Own(u8); " ["" | "unsafe"] " impl Data for Own { const LAYOUT: __Layout = u8::LAYOUT; }";

    bits_of_floats: "world.all_reduce(1.0_f64, " ["BitOr" | "Sum"] ")?;";
    a_sum_of_structs:
        "#[derive(Clone, Copy, Data)] struct Own(u8); world.all_reduce(Own(1), " ["Sum" | "ordered(|a: Own, _| a)"] ")?;";
    a_function_of_another_type: "world.all_reduce(1_u8, ordered(|a: " ["u64" | "u8"] ", _| a))?;";
    a_function_that_borrows: "let step = 1_u8; world.all_reduce(1, ordered(" ["" | "move"] " |a: u8, _| a + step))?;";
    two_types_in_a_collective: "world.all_gather_into(&data, &mut [0_" ["u32" | "u8"] "; 4])?;";
    one_buffer_for_both_ways: "world.all_to_all_into(&data" ["" | ".clone()"] ", &mut data)?;";

    a_borrow_outside_a_scope: "world.start().send(" ["&" | ""] "data, 0, 0)?;";
    a_buffer_that_was_given_away: "world.start().receive_into(data" ["" | ".clone()"] ", 0, 0)?; data[0] = 1;";
    a_receive_into_shared_items: "world.scope(|start| start.receive_into(&" ["" | "mut"] " data, 0, 0).map(drop))?;";
    reading_during_a_receive:
        "world.scope(|start| { start.receive_into(&mut data, 0, 0)?; Ok(" ["data[0]" | "0"] ") })?;";
    writing_after_forgetting_a_send:
        "world.scope(|start| { std::mem::forget(start.send(&data, 0, 0)); " ["data[0] = 1;" | ""] " Ok(()) })?;";
    a_buffer_that_dies_before_its_scope:
        "world.scope(|start| { " ["let data = vec![0_u8];" | ""] " start.send(&data, 0, 0)?; Ok(()) })?;";
    a_start_that_leaves_its_scope: "world.scope(|start| Ok(" ["start" | "start.barrier()"] "))?;";
    waiting_twice: "let request = world.start().barrier()?; request." ["wait()?" | "is_complete()"] "; request.wait()?;";

    an_epoch_that_leaves_its_closure:
        "Window::<u8>::allocate(world, 1)?.fence(|epoch| Ok(" ["epoch" | "epoch.put(&data, 0, 0)"] "))?;";
    local_items_that_leave_their_lock:
        "Window::<u8>::allocate(world, 1)?.with_local(|items| " ["&" | ""] "items[0])?;";
    local_items_during_an_epoch:
        "let [mut one, mut other] = [Window::<u8>::allocate(world, 1)?, Window::allocate(world, 1)?];
        one.fence(|_| " ["one" | "other"] ".with_local(|_| ()))?;";
    a_window_with_padding:
        "#[derive(Clone, Copy, Data)] struct Pair(u32, " ["u8" | "u32"] "); Window::<Pair>::allocate(world, 1)?;";
    a_function_on_a_window:
        "Window::allocate(world, 4)?.fence(|epoch| epoch.accumulate(&data, " ["ordered(|a: u8, _| a)" | "Sum"] ", 0, 0))?;";
    a_closed_file:
        "let file = File::open(world, \"f\", Access::Read)?; file." ["close" | "sync"] "()?; file.read_at(&mut data, 0)?;";
    too_few_coordinates: "world.grid([1, 1], [false; 2])?.unwrap().rank_at([0; " ["1" | "2"] "]);";
}
