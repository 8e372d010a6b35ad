#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| shimmer_lang::fuzzing::archive(bytes));
