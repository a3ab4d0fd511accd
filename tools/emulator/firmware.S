/* A 64 KiB ROM that goes straight to Linux's PVH entry point, with no BIOS or boot loader.
 * The kernel, its files and the start-up record are already in memory: see linux.py. */

#define ROM 0xffff0000
#define ENTRY_POINTER 0x6000 /* BOOT_RECORD in linux.py */
#define START_INFO (ENTRY_POINTER + 8)

        .code16
rom:    lgdtl %cs:gdt_pointer - rom
        mov $1, %eax            /* Protected mode, caches on, no paging. */
        mov %eax, %cr0
        ljmpl $8, $ROM + flat - rom

        .code32
flat:   mov $16, %eax
        mov %eax, %ds
        mov %eax, %es
        mov %eax, %ss
        mov $START_INFO, %ebx
        jmp *ENTRY_POINTER

        .balign 8
gdt:    .quad 0
        .quad 0x00cf9b000000ffff /* Flat 32-bit code. */
        .quad 0x00cf93000000ffff /* Flat data. */
gdt_pointer:
        .word gdt_pointer - gdt - 1
        .long ROM + gdt - rom

        .org 0xfff0             /* The reset vector. */
        .code16
        jmp rom
        .org 0x10000
