// Updates of memory that lose no thread's part.

// Swaps the whole word that holds the element. An update that changes nothing costs one read.
template <class Monoid, class T> INLINE void accumulate_by_swapping(T* element, T value) {
    const u32 offset = sizeof(T) < 4 ? u32(u64(element) % 4) : 0;
    Word<T>* const word = reinterpret_cast<Word<T>*>(reinterpret_cast<u8*>(element) - offset);
    Word<T> seen = *static_cast<volatile Word<T>*>(word);
    while (true) {
        const T old = from_bits<T>(seen >> 8 * offset);
        const Word<T> change = (to_bits(old) ^ to_bits(Monoid::of(old, value))) << 8 * offset;
        if (change == 0) return;
        const Word<T> found = atomicCAS(word, seen, seen ^ change);
        if (found == seen) return;
        seen = found;
    }
}

template <class Monoid, class T> INLINE void accumulate(T* element, T value) {
    if constexpr (is_same<Monoid, Add> && is_same<T, f32>) {
        // The instruction flushes subnormals to zero, which can change the sum only if the value is tiny too.
        if (fabsf(value) < 0x1p-100f) accumulate_by_swapping<Add>(element, value);
        else atomicAdd(element, value);
    } else if constexpr (is_same<Monoid, Add> && is_same<T, f64>) {
        atomicAdd(element, value);
    } else if constexpr (is_same<Monoid, Mul> || is_float<T> || sizeof(T) < 4) {
        accumulate_by_swapping<Monoid>(element, value);
    } else if constexpr (is_same<Monoid, Min>) {
        atomicMin(element, value);
    } else if constexpr (is_same<Monoid, Max>) {
        atomicMax(element, value);
    } else if constexpr (is_same<Monoid, Add>) {
        atomicAdd(reinterpret_cast<Word<T>*>(element), to_bits(value));
    } else if constexpr (is_same<Monoid, And>) {
        atomicAnd(reinterpret_cast<Word<T>*>(element), to_bits(value));
    } else {
        atomicOr(reinterpret_cast<Word<T>*>(element), to_bits(value));
    }
}
