/* Any bytes give distinct, sound shapes, or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/shapes/shapes.h"

#include <string.h>

const char *const fuzz_pieces[] = {
    "1,2,3\n",
    "m;n;k;name\r\n4;5;6;a\r\n",
    "K M N batch\n",
    "2x3x4:2x4x5_n\"a b\"\n",
    "8x3x4:1x4x5:8x3x5",
    "mb2ic3ih4oc5",
    " m1n2k3 ",
    "--reset ",
    "--batch=",
    "2147483647",
    "x",
    ":",
    ",",
    ".",
    "\"",
    "\n",
    "\\\n",
    "#",
    "|",
    "\xff\xfe",
    NULL,
};
size_t fuzz_accepted;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    shape_list list = {0};
    fault why = {""};
    if (shapes_parse((const char *)data, size, NULL, &list, &why)) {
        require(list.count >= 1 && list.count <= SHAPES_MOST);
        for (const listed_shape *shape = list.shapes; shape < list.shapes + list.count; shape++) {
            require(shape->m && shape->n && shape->k);
            require((shape->m | shape->n | shape->k) <= SHAPES_MOST_SIZE);
            require(strpbrk(shape->note.text, "\r\n\033") == NULL);
        }
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && strpbrk(why.message, "\r\n") == NULL);
    }
    shapes_free(&list);
    return 0;
}
