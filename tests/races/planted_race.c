/* Two threads write the same rows through the library. A run that does not report it is blind. */
#include <amx/amx.h>

int main(void) {
    static float in[64], out[64];
    amx_engine *engine;
    if (amx_engine_create(&(amx_engine_options){.isa = AMX_ISA_MODEL, .threads = 1}, &engine)) {
        return 1;
    }
#pragma omp parallel num_threads(2)
    amx_rows_convert(engine, &(amx_matrix){AMX_F32, in, 1, 64, 0}, NULL,
                     &(amx_matrix){AMX_F32, out, 1, 64, 0}, NULL, NULL);
    amx_engine_destroy(engine);
    return 0;
}
