/* The texts are as Bochs prints them. */
#include "tests/tools/check.h"
#include "tools/trace/translate.h"

#include <stdio.h>

static trace_translation translated(const char *words, uint32_t bytes, uint8_t lanes) {
    trace_site site = {.bytes = bytes, .rows = 1, .lanes = lanes};
    snprintf(site.text, sizeof site.text, "%s", words);
    return trace_translate(&site);
}

static void add_register(text *out, unsigned number) {
    if (number == TRACE_TEMPORARY) {
        text_add(out, " t");
    } else if (number) {
        const bool mask = number >= TRACE_FIRST_MASK;
        text_add(out, " %c%u", mask ? 'k' : 'v', number - (mask ? TRACE_FIRST_MASK : 1));
    }
}

/* Each event as: what it is, how many or its bytes, what it reads, and after > what it writes. */
static void expect(const char *words, uint32_t bytes, uint8_t lanes, const char *wanted) {
    static const char *const kinds[] = {"rename", "read", "write", "", "load", "store", "prefetch"};
    static const char *const units[] = {"logic", "shift", "shuffle", "float",
                                        "bf16",  "int8",  "divide"};
    const trace_translation all = translated(words, bytes, lanes);
    text got = {0};
    for (const timing_event *e = all.events; e < all.events + all.count; e++) {
        assert_true(e->kind < COUNT_OF(kinds));
        text_item(&got, "; ", "%s%s%s %u", e->fused ? "fused " : "",
                  e->streaming ? "streaming " : "",
                  e->kind == TIMING_VECTOR ? units[e->unit] : kinds[e->kind],
                  e->bytes ? e->bytes : e->count);
        for (size_t i = 0; i < COUNT_OF(e->from); i++) {
            add_register(&got, e->from[i]);
        }
        text_add(&got, "%s", e->to ? " >" : "");
        add_register(&got, e->to);
    }
    assert_string_equal(text_of(&got), wanted);
    assert_int_equal(all.plain, !*wanted);
    text_free(&got);
}

TEST(vector_work_has_its_ports_and_dependences) {
    expect("vfmadd132ps zmm1, zmm1, zmm0, zmm7", 0, 64, "float 1 v1 v0 v7 > v1");
    expect("vmulps zmm1, zmm2, zmm31", 0, 64, "float 1 v2 v31 > v1");
    expect("vfmadd231ps zmm1, zmm2, dword ptr ds:[rdi+4] {broadcast}", 4, 64,
           "fused load 4 > t; float 1 v1 v2 t > v1");
    expect("vpslld zmm0, zmm5, 0x10", 0, 64, "shift 1 v5 > v0");
    expect("vpandd zmm0{k3}, zmm5, zmm6", 0, 64, "logic 1 v0 v5 v6 > v0");
    expect("vpermw zmm0{k3}{z}, zmm5, zmm6", 0, 64, "shuffle 1 v5 v6 k3 > v0");
    expect("vcmpps k1, zmm0, zmm1, 0x01", 0, 64, "shuffle 1 v0 v1 > k1");
    expect("vcvtne2ps2bf16 zmm0, zmm1, zmm2", 0, 64, "shuffle 2 v1 v2 > t; float 1 t > v0");
    expect("vdivps zmm0, zmm1, zmm2", 0, 64, "divide 1 v1 v2 > v0");
    expect("vpdpbusd zmm0, zmm1, zmm2", 0, 64, "int8 1 v0 v1 v2 > v0");
    expect("mulss xmm0, xmm1", 0, 64, "float 1 v0 v1 > v0");
    expect("vmovaps zmm0, zmm1", 0, 64, "rename 1 v1 > v0");
    expect("vpxord zmm4, zmm4, zmm4", 0, 64, "rename 1 > v4");
    expect("vpxord zmm4, zmm4, zmm5", 0, 64, "logic 1 v4 v5 > v4");
}

TEST(accesses_have_their_direction_and_size) {
    expect("vmovups zmm1, zmmword ptr ds:[rdi]", 64, 64, "load 64 > v1");
    expect("vbroadcastss zmm1, dword ptr ds:[rdi]", 4, 64, "load 4 > v1");
    expect("vpmovzxwd zmm1, ymmword ptr ds:[rdi]", 32, 64, "fused load 32 > t; shuffle 1 t > v1");
    expect("vmovdqu16 zmm1{k1}{z}, zmmword ptr ds:[rdi]", 64, 5, "load 10 > v1");
    expect("vmovups zmmword ptr ds:[rdi]{k1}, zmm2", 64, 3, "store 12 v2");
    expect("vmovups zmmword ptr ds:[rdi]{k1}, zmm2", 64, 0, "");
    expect("vmovntps zmmword ptr ds:[rdi], zmm2", 64, 64, "streaming store 64 v2");
    expect("vpmovdb xmmword ptr ds:[rdi], zmm2", 16, 64, "shuffle 2 v2 > t; store 16 t");
    expect("vgatherdps zmm4{k2}, zmmword ptr ds:[rdi+zmm3*4]", 4, 64, "load 4 > v4");
    expect("mov qword ptr ss:[rsp+8], rax", 8, 64, "write 8");
    expect("cmp qword ptr ss:[rsp+8], rax", 8, 64, "read 8");
    expect("add rax, qword ptr fs:0x28", 8, 64, "read 8");
    expect("rep stosb byte ptr es:[rdi], al", 512, 64, "write 512");
    expect("rep movsq qword ptr es:[rdi], qword ptr ds:[rsi]", 8, 64, "write 8");
    expect("lea r8, ds:[rdx+1024]", 0, 64, "");
}

TEST(tiles_keep_their_numbers_and_hints) {
    timing_event e = translated("tdpbusd tmm3, tmm5, tmm7", 0, 64).events[0];
    assert_true(e.kind == TIMING_TILE_DOT && e.tile == 3 && e.a == 5 && e.b == 7);
    e = translated("tileloaddt1 tmm6, ds:[r10+rcx+64]", 48, 64).events[0];
    assert_true(e.kind == TIMING_TILE_LOAD && e.tile == 6 && e.streaming && e.bytes == 48);
    assert_false(translated("tileloadd tmm1, ds:[r10+rcx]", 64, 64).events[0].streaming);
    e = translated("tilestored ds:[r15+rdx], tmm2", 64, 64).events[0];
    assert_true(e.kind == TIMING_TILE_STORE && e.tile == 2 && trace_writes(&e));
    e = translated("ldtilecfg ds:[rsi]", 1, 64).events[0];
    assert_true(e.kind == TIMING_TILE_CONFIGURE && !trace_accesses(&e));
    assert_int_equal(translated("tilerelease ", 0, 64).events[0].kind, TIMING_TILE_RELEASE);
    assert_int_equal(translated("prefetcht1 byte ptr ds:[rax]", 1, 64).events[0].hint, TIMING_T1);
    assert_int_equal(translated("prefetchw byte ptr ds:[rax]", 1, 64).events[0].hint,
                     TIMING_FOR_WRITE);
    assert_int_equal(translated("lock xadd dword ptr ds:[rax], ecx", 4, 64).events[0].kind,
                     TIMING_MEMORY_FENCE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vector_work_has_its_ports_and_dependences),
        cmocka_unit_test(accesses_have_their_direction_and_size),
        cmocka_unit_test(tiles_keep_their_numbers_and_hints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
