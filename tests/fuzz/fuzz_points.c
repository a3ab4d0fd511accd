/* Any bytes give whole rows, or one line that says why not. */
#include "tests/fuzz/fuzz.h"
#include "tools/validate/points.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const fuzz_pieces[] = {
    "experiment,machine,format,m,n,k,variant,threads,metric,value\ne,x,f,1,2,3,v,1,c,",
    "experiment;machine;format;m;n;k;variant;threads;metric\r\ne;x;f;1;2;3;v;1;c",
    "\ne,x,f,1,2,3,v,1,c,",
    "1",
    "234",
    ".",
    ",",
    ";",
    "\"",
    "\n",
    "\r",
    " ",
    "#",
    "\xc2\xa0",
    "\xef\xbb\xbf",
    "\xff\xfe",
    NULL,
};
size_t fuzz_accepted;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    points table;
    fault why = {""};
    if (points_parse((const char *)data, size, &table, &why)) {
        require(table.count >= 1 && table.count <= POINTS_MOST_ROWS);
        for (const point *row = table.rows; row < table.rows + table.count; row++) {
            const trial *asked = &row->asked;
            require(*asked->experiment && *row->machine && *asked->format && *asked->variant &&
                    *asked->metric);
            require((asked->m | asked->n | asked->k) <= INT32_MAX && asked->threads >= 0);
            require(isnan(row->value) || (isfinite(row->value) && row->value >= 0));
        }
        fuzz_accepted++;
    } else {
        require(why.message[0] != '\0' && strpbrk(why.message, "\r\n") == NULL);
    }
    points_free(&table);
    return 0;
}
