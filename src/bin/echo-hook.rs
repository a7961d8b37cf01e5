fn main() {
    echo_hook::main();
}
