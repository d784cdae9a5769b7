/* Stands in for @soname@ at link time, and opens it at run time if it is there.

   Each function is a jump through a slot. A constructor fills all the slots, because a later call
   cannot always use dlopen or dlsym: both wait for a lock that is held while any library's
   constructor runs, and that constructor may itself be waiting for the caller. An unfilled slot
   leads to bind_and_call, which asks resolve for a target and keeps the arguments untouched.

   The functions are hidden, so nothing is exported, and each is a COMDAT group, so the object may
   be linked twice and --gc-sections drops the unused ones. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

NOTE("lazy=@soname@");

struct slot {
  void *target;
  char name[]; /* padded to 8 bytes */
};

/* The linker marks the ends of the slots' section. Its name differs between libcuda and NVML. */
extern char __start_lazy_slots_@no_driver@[] __attribute__((weak, visibility("hidden")));
extern char __stop_lazy_slots_@no_driver@[] __attribute__((weak, visibility("hidden")));

static void *stand_in(const char *name, int has_driver);
static int has_looked;

/* Whether the driver is there. Needs no lock, since racing threads store the same addresses. */
__attribute__((used)) static int fill_slots(void) {
  int callers_errno = errno;
  char *at = __start_lazy_slots_@no_driver@, *end = __stop_lazy_slots_@no_driver@;
  void *driver = at < end ? dlopen("@soname@", RTLD_LAZY | RTLD_LOCAL) : 0;
  while (driver && at < end) {
    struct slot *slot = (struct slot *)at;
    void *function = dlsym(driver, slot->name);
    __atomic_store_n(&slot->target, function ? function : stand_in(slot->name, 1), __ATOMIC_RELEASE);
    at = slot->name + (strlen(slot->name) + 8) / 8 * 8;
  }
  dlerror();
  errno = callers_errno;
  __atomic_store_n(&has_looked, 1, __ATOMIC_RELEASE);
  return driver != 0;
}

/* Priority 100 comes before every constructor of the project. */
__asm__(".pushsection .init_array.00100, \"aw\", %init_array\n"
        ".balign 8\n"
        ".quad fill_slots\n"
        ".popsection\n");

/* Reached where there was no driver, or by a call that came before the constructor. Only the main
   thread looks for a driver that has appeared since: it is the one that no constructor joins. */
__attribute__((used)) static void *resolve(struct slot *slot) {
  int may_look = !__atomic_load_n(&has_looked, __ATOMIC_ACQUIRE) || syscall(SYS_gettid) == getpid();
  if (may_look && fill_slots()) return __atomic_load_n(&slot->target, __ATOMIC_ACQUIRE);
  return stand_in(slot->name, 0);
}

/* JUMP leaves the slot's address in a scratch register. BIND saves the argument registers. */
#if defined(__x86_64__)
#define LANDING ".byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64, which old assemblers lack */
#define JUMP "lea .Lslot_\\name(%rip), %r11\n jmp *(%r11)\n"
#define BIND                                                                                       \
  ".irp r, rax, rdi, rsi, rdx, rcx, r8, r9\n push %\\r\n .cfi_adjust_cfa_offset 8\n .endr\n"       \
  "sub $128, %rsp\n .cfi_adjust_cfa_offset 128\n"                                                  \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n movups %xmm\\n, 16*\\n(%rsp)\n .endr\n"                        \
  "mov %r11, %rdi\n call resolve\n mov %rax, %r11\n"                                               \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n movups 16*\\n(%rsp), %xmm\\n\n .endr\n"                        \
  "add $128, %rsp\n .cfi_adjust_cfa_offset -128\n"                                                 \
  ".irp r, r9, r8, rcx, rdx, rsi, rdi, rax\n pop %\\r\n .cfi_adjust_cfa_offset -8\n .endr\n"       \
  "jmp *%r11\n"
#elif defined(__aarch64__)
#define LANDING "hint 34\n" /* bti c, which old assemblers lack */
#define JUMP                                                                                       \
  "adrp x17, .Lslot_\\name\n add x17, x17, :lo12:.Lslot_\\name\n ldar x16, [x17]\n br x16\n"
#define BIND                                                                                       \
  "stp x29, x30, [sp, -224]!\n mov x29, sp\n"                                                      \
  ".cfi_def_cfa_offset 224\n .cfi_offset x29, -224\n .cfi_offset x30, -216\n"                      \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8\n str x\\n, [sp, 16+8*\\n]\n .endr\n"                         \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n str q\\n, [sp, 96+16*\\n]\n .endr\n"                           \
  "mov x0, x17\n bl resolve\n mov x16, x0\n"                                                       \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7\n ldr q\\n, [sp, 96+16*\\n]\n .endr\n"                           \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8\n ldr x\\n, [sp, 16+8*\\n]\n .endr\n"                         \
  "ldp x29, x30, [sp], 224\n .cfi_def_cfa_offset 0\n .cfi_restore x29\n .cfi_restore x30\n"        \
  "br x16\n"
#else
#error "buildcfg's lazy loader is for x86-64 and aarch64"
#endif

__asm__(".pushsection .text.bind_and_call, \"ax\", %progbits\n"
        ".balign 16\n"
        "bind_and_call:\n"
        ".cfi_startproc\n" LANDING BIND ".cfi_endproc\n"
        ".popsection\n"
        ".irp name, @names@\n"
        ".pushsection .text.\\name, \"axG\", %progbits, \\name, comdat\n"
        ".balign 4\n"
        ".weak \\name\n"
        ".hidden \\name\n"
        ".type \\name, %function\n"
        "\\name:\n" LANDING JUMP ".size \\name, . - \\name\n"
        ".popsection\n"
        ".pushsection lazy_slots_@no_driver@, \"awG\", %progbits, \\name, comdat\n"
        ".balign 8\n"
        ".Lslot_\\name: .quad bind_and_call\n"
        ".asciz \"\\name\"\n"
        ".balign 8\n"
        ".popsection\n"
        ".endr\n");
