#include "tests/tools/check.h"
#include "tests/trace/writer.h"
#include "tools/trace/translate.h"

#include <stdlib.h>

static writer a_loop(void) {
    writer w = {0};
    const uint32_t load = write_site(&w, "vmovups zmm0, zmmword ptr ds:[rax]", 64);
    const uint32_t add = write_site(&w, "sub rax, 0x40", 0);
    write_note(&w, NOTE_FORK, 5, 6);
    for (uint64_t turn = 0; turn < 2; turn++) {
        write_instruction(&w, load, 4096 - 64 * turn);
        write_instruction(&w, add, 0);
    }
    write_repeats(&w, 6);
    return w;
}

TEST(a_loop_goes_on_as_it_began) {
    writer w = a_loop();
    trace record = write_trace(&w);
    assert_int_equal(record.instructions, 10);
    assert_string_equal(record.sites[2].text, "sub rax, 0x40");
    trace_cursor at = trace_start(&record);
    assert_int_equal(trace_next(&at), TRACE_NOTE);
    assert_memory_equal(at.note, (&(trace_note){NOTE_FORK, 5, 6}), sizeof(trace_note));
    for (uint64_t i = 0; i < 10; i++) {
        assert_int_equal(trace_next(&at), TRACE_INSTRUCTION);
        assert_int_equal(at.site, 1 + i % 2);
        assert_int_equal(at.address, i % 2 ? 0 : 4096 - 32 * i);
    }
    assert_int_equal(trace_next(&at), TRACE_NOTE);
    assert_int_equal(trace_next(&at), TRACE_END);
    assert_int_equal(trace_next(&at), TRACE_END);
    trace_stop(&at);
    trace_free(&record);
}

static bool parses(const uint8_t *data, size_t bytes, trace *record) {
    fault why;
    return trace_parse(memcpy(must_allocate(bytes + 1, 1), data, bytes), bytes, record, &why);
}

TEST(a_record_cut_anywhere_is_refused) {
    writer w = a_loop();
    write_end(&w);
    trace record;
    for (size_t bytes = 0; bytes < w.bytes; bytes++) {
        assert_false(parses(w.data, bytes, &record));
    }
    assert_true(parses(w.data, w.bytes, &record));
    trace_free(&record);
    free(w.data);
}

/* The sanitizers judge this too. */
TEST(a_damaged_record_is_refused_or_safe_to_walk) {
    writer w = a_loop();
    write_end(&w);
    size_t refused = 0, walked = 0;
    for (size_t bit = 0; bit < 8 * w.bytes; bit++) {
        trace record;
        w.data[bit / 8] ^= 1 << bit % 8;
        if (parses(w.data, w.bytes, &record)) {
            trace_cursor at = trace_start(&record);
            uint64_t instructions = 0;
            for (trace_item item; (item = trace_next(&at)) != TRACE_END;) {
                instructions += item == TRACE_INSTRUCTION;
                assert_true(trace_translate(&record.sites[at.site]).count <= TRACE_MOST_EVENTS);
            }
            assert_int_equal(instructions, record.instructions);
            trace_stop(&at);
            trace_free(&record);
            walked++;
        } else {
            refused++;
        }
        w.data[bit / 8] ^= 1 << bit % 8;
    }
    assert_true(refused > 200 && walked > 200);
    free(w.data);
}

TEST(only_files_are_read) {
    trace record;
    fault why;
    assert_false(trace_load("/", &record, &why));
    assert_string_equal(why.message, "cannot read /: it is not a file");
    assert_false(trace_load("no such trace", &record, &why));
    assert_contains(why.message, "No such file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_goes_on_as_it_began),
        cmocka_unit_test(a_record_cut_anywhere_is_refused),
        cmocka_unit_test(a_damaged_record_is_refused_or_safe_to_walk),
        cmocka_unit_test(only_files_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
