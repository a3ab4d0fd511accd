#include "support/properties.h"

PROPERTY(bf16_terms, brgemm_is_right, 12, 2, .variant = AMX_BF16)
PROPERTY(u8_terms, brgemm_is_right, 8, 1, .variant = AMX_U8)
PROPERTY(u7_terms, brgemm_is_right, 4, 1, .variant = AMX_U7)
PROPERTY(s8_terms, brgemm_is_right, 8, 1, .variant = AMX_S8)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bf16_terms),
        cmocka_unit_test(u8_terms),
        cmocka_unit_test(u7_terms),
        cmocka_unit_test(s8_terms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
