//! The runtime's set-up for `main` reads `/proc/self/maps` and installs handlers: a measurable part of
//! the hook's run, for a stack overflow message that it must not print. With glibc, `std` works
//! without it.

#![cfg_attr(all(target_env = "gnu", not(test)), no_main)]

#[cfg(all(target_env = "gnu", not(test)))]
#[allow(unsafe_code, reason = "there is no safe way to name the C entry point")]
#[unsafe(no_mangle)]
extern "C" fn main() -> std::ffi::c_int {
    echo_hook::main();
    0
}

#[cfg(not(all(target_env = "gnu", not(test))))]
fn main() {
    echo_hook::main();
}
