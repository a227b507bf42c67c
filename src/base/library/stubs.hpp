// How `cofferdam` calls a library that may not be loaded yet. cmake/list-imports finds the functions that the
// modules use, and writes a file with one COFFERDAM_STUBS for each library. Each function becomes a stub that
// jumps through a table, and loads the library first if its entry is empty. A filled table is read-only, as
// the dynamic linker's own is.
#pragma once

#include <cstddef>
#include <span>

#include "base/library/library.hpp"

namespace cofferdam {

struct Import {
  Library library;
  const char* file;       ///< "libssl.so.3".
  const char* package;    ///< "libssl3".
  const char* functions;  ///< Their names, with a space between them.
  void** table;           ///< An entry for each, on pages that hold nothing else.
  bool loaded = false;
};

/// Empty in a program that has no stubs.
std::span<Import> imports();
Status load_import(Import& import);

}  // namespace cofferdam

/// The stubs call this with the index of their library in `imports`.
extern "C" void cofferdam_load_or_abort(std::size_t index);

// A stub keeps every register that can carry an argument, and leaves the stack as its caller made it.
// clang-format off
#if defined(__x86_64__)
#define COFFERDAM_PAGE_BITS "12"
asm(R"(
  .macro cofferdam_stub entry, index
    endbr64
1:  movq \entry(%rip), %r11
    testq %r11, %r11
    jz 2f
    jmp *%r11
2:  movl $\index, %r11d
    call cofferdam_first_call
    jmp 1b
  .endm
  .macro cofferdam_first_call_body
    .irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r10
      pushq %\register
    .endr
    subq $128, %rsp
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      movups %xmm\n, 16*\n(%rsp)
    .endr
    movl %r11d, %edi
    call cofferdam_load_or_abort
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      movups 16*\n(%rsp), %xmm\n
    .endr
    addq $128, %rsp
    .irp register, r10, r9, r8, rcx, rdx, rsi, rdi, rax
      popq %\register
    .endr
    ret
  .endm
)");
#elif defined(__aarch64__)
#define COFFERDAM_PAGE_BITS "16"
asm(R"(
  .macro cofferdam_stub entry, index
    hint 34  // bti c
1:  adrp x16, \entry
    ldr x16, [x16, :lo12:\entry]
    cbz x16, 2f
    br x16
2:  stp x29, x30, [sp, -16]!
    mov x9, \index
    bl cofferdam_first_call
    ldp x29, x30, [sp], 16
    b 1b
  .endm
  .macro cofferdam_first_call_body
    sub sp, sp, 208
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      str q\n, [sp, 16*\n]
      str x\n, [sp, 128+8*\n]
    .endr
    stp x8, x30, [sp, 192]
    mov x0, x9
    bl cofferdam_load_or_abort
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7
      ldr q\n, [sp, 16*\n]
      ldr x\n, [sp, 128+8*\n]
    .endr
    ldp x8, x30, [sp, 192]
    add sp, sp, 208
    ret
  .endm
)");
#endif

/// Once, before the first COFFERDAM_STUBS.
#define COFFERDAM_BEGIN_STUBS                            \
  asm(".pushsection .text\n"                             \
      ".p2align 4\n"                                     \
      "cofferdam_first_call: cofferdam_first_call_body\n" \
      ".popsection\n");

/// `functions` is a string of names with commas between them. Defines `cofferdam_table_LIBRARY`.
#define COFFERDAM_STUBS(index, library, functions)                                   \
  extern "C" [[gnu::visibility("hidden")]] void* cofferdam_table_##library[];        \
  asm(".pushsection .bss.cofferdam_tables, \"aw\", %nobits\n"                        \
      ".p2align " COFFERDAM_PAGE_BITS "\n"                                           \
      "cofferdam_table_" #library ":\n"                                              \
      ".irp name, " functions "\n"                                                   \
      "  cofferdam_entry_\\name: .zero 8\n"                                          \
      ".endr\n"                                                                      \
      ".p2align " COFFERDAM_PAGE_BITS "\n"                                           \
      ".popsection\n"                                                                \
      ".pushsection .text\n"                                                         \
      ".irp name, " functions "\n"                                                   \
      "  .p2align 4\n"                                                               \
      "  .globl \\name\n"                                                            \
      "  .hidden \\name\n"                                                           \
      "  .type \\name, %function\n"                                                  \
      "  \\name: cofferdam_stub cofferdam_entry_\\name, " #index "\n"                \
      ".endr\n"                                                                      \
      ".popsection\n");
// clang-format on
