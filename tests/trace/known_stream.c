/* A guest whose instructions are known. test_tracing.py has what its trace must say. */
#include "tools/emulator/tracer.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18, BYTES = 1 << 20 };

/* void known_stream(char *memory, const void *tile_config, const int *indexes) */
void known_stream(char *memory, const void *config, const int *indexes);
__asm__(".intel_syntax noprefix\n"
        ".pushsection .text\n"
        "known_stream:\n"
        "    ldtilecfg [rsi]\n"
        "    tilezero tmm0\n"
        "    mov r8d, 192\n"
        "    mov ecx, 3\n"
        "    mov rax, rdi\n"
        "1:  tileloadd tmm1, [rax + r8]\n"
        "    tileloaddt1 tmm2, [rax + r8 * 2 + 0x10000]\n"
        "    tdpbssd tmm0, tmm1, tmm2\n"
        "    prefetcht1 [rax + 0x4000]\n"
        "    add rax, 64\n"
        "    dec ecx\n"
        "    jnz 1b\n"
        "    tilestored [rdi + r8 + 0x20000], tmm0\n"
        "    tilerelease\n"
        "    mov eax, 7\n"
        "    kmovw k1, eax\n"
        "    vmovups zmm1{k1}{z}, [rdi + 0x30000]\n"
        "    vaddps zmm2, zmm1, dword ptr [rdi + 0x30004]{1to16}\n"
        "    vmovups [rdi + 0x40000], zmm2\n"
        "    vmovdqu xmm3, [rdx]\n"
        "    kxnorw k2, k2, k2\n"
        "    vgatherdps xmm4{k2}, [rdi + xmm3 * 4]\n"
        "    lea rsi, [rdi + 0x50000]\n"
        "    add rdi, 0x60000\n"
        "    movsq\n"
        "    ret\n"
        ".popsection\n"
        ".att_syntax\n");

int main(int argc, char **argv) {
    (void)argv;
    static const struct {
        uint8_t palette, unused[15];
        uint16_t bytes[16];
        uint8_t rows[16];
    } config = {.palette = 1, .bytes = {64, 32, 64}, .rows = {16, 16, 8}};
    static const int indexes[4] = {0, 100, 7, 2000};
    void *const where = (void *)0x10000000; // NOLINT(performance-no-int-to-ptr)

    /* Most of its pages are first touched, and so fault, while they are being recorded. */
    char *memory = mmap(where, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != where || syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) != 0 ||
        tracer_call(TRACER_SKIP_ARITHMETIC, argc > 1, 0) != 0) {
        fputs("this needs tools/emulate --trace\n", stderr);
        return 1;
    }
    memory[0] = 3;
    memory[0x10000] = 5;
    ((float *)memory)[0x30000 / 4] = 1;
    ((float *)memory)[0x30004 / 4] = 2;
    tracer_call(TRACER_RECORD, 1, 0);
    known_stream(memory, &config, indexes);
    tracer_call(TRACER_RECORD, 0, 0);
    tracer_call(TRACER_NOTE, (uintptr_t) "hello", 5);
    tracer_call(TRACER_FINISH, 0, 0);
    printf("%d %g\n", ((int *)memory)[0x20000 / 4], ((float *)memory)[0x40000 / 4]);
    return 0;
}
