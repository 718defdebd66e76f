//! `hookweir-simulation FIRST_SEED COUNT`

use std::process::ExitCode;

fn main() -> ExitCode {
    let numbers: Result<Vec<u64>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let Ok(&[first, count]) = numbers.as_deref() else {
        eprintln!("usage: hookweir-simulation FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    let failures = (first..first + count)
        .filter_map(|seed| hookweir_simulation::run(seed).err())
        .inspect(|broken| println!("{broken}"))
        .count();
    println!("{} passed, {failures} failed", count - failures as u64);
    ExitCode::from(u8::from(failures > 0))
}
