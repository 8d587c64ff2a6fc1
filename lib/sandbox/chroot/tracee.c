#include "sandbox/chroot/tracee.h"

#include "core/memory.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#ifdef __x86_64__
enum { CALL_INSTRUCTION_BYTES = 2 };
#define PROGRAM_COUNTER(registers) (registers).rip
#define CALL_NUMBER(registers) (registers).rax
#define RESULT(registers) (registers).rax
#define ARGUMENT(registers, index)                                                                 \
    (*(unsigned long long *[]){&(registers).rdi, &(registers).rsi, &(registers).rdx}[index])
#else
enum { CALL_INSTRUCTION_BYTES = 4 };
#define PROGRAM_COUNTER(registers) (registers).pc
#define CALL_NUMBER(registers) (registers).regs[8]
#define RESULT(registers) (registers).regs[0]
#define ARGUMENT(registers, index) (registers).regs[index]
#endif

/* Code may keep data this far below its stack pointer. */
enum { RED_ZONE = 128, WORD = sizeof(long) };

static long trace(int request, pid_t id, uint64_t address, void *data)
{
    return syscall(SYS_ptrace, request, id, address, data);
}

static bool set_registers(pid_t id, struct user_regs_struct registers, bool skips_call)
{
#ifdef __x86_64__
    if (skips_call)
        registers.orig_rax = -1;
#else
    if (skips_call && trace(PTRACE_SETREGSET, id, NT_ARM_SYSTEM_CALL,
                            &(struct iovec){&(int){-1}, sizeof(int)}) < 0)
        return false;
#endif
    return trace(PTRACE_SETREGSET, id, NT_PRSTATUS,
                 &(struct iovec){&registers, sizeof registers}) == 0;
}

bool pb_tracee_open(pb_tracee *self, pid_t id)
{
    struct __ptrace_syscall_info info;
    *self = (pb_tracee){id};
    if (trace(PTRACE_GET_SYSCALL_INFO, id, sizeof info, &info) < 0)
        return false;
    self->call = (long)info.seccomp.nr;
    self->stack = info.stack_pointer;
    memcpy(self->arguments, info.seccomp.args, sizeof self->arguments);
    return true;
}

static bool fetch_registers(pb_tracee *self)
{
    return self->has_injected ||
           trace(PTRACE_GETREGSET, self->id, NT_PRSTATUS,
                 &(struct iovec){&self->registers, sizeof self->registers}) == 0;
}

/* Whole words at aligned addresses never reach into a page that the data are not in. */
static bool move_bytes(const pb_tracee *self, uint64_t address, char *data, size_t size,
                       bool writes)
{
    for (size_t done = 0, length; done < size; done += length) {
        size_t offset = (address + done) % WORD;
        uint64_t at = address + done - offset;
        length = PB_MIN(WORD - offset, size - done);
        char word[WORD];
        if ((!writes || length < WORD) && trace(PTRACE_PEEKDATA, self->id, at, word) < 0)
            return false;
        memcpy(writes ? word + offset : data + done, writes ? data + done : word + offset, length);
        long value;
        memcpy(&value, word, WORD);
        if (writes && syscall(SYS_ptrace, PTRACE_POKEDATA, self->id, at, value) < 0)
            return false;
    }
    return true;
}

bool pb_tracee_read(const pb_tracee *self, uint64_t address, void *data, size_t size)
{
    return move_bytes(self, address, data, size, false);
}

bool pb_tracee_write(const pb_tracee *self, uint64_t address, const void *data, size_t size)
{
    return move_bytes(self, address, (char *)data, size, true);
}

bool pb_tracee_read_text(const pb_tracee *self, uint64_t address, char *text, size_t capacity)
{
    for (size_t done = 0, length; done < capacity; done += length) {
        length = PB_MIN(WORD - (address + done) % WORD, capacity - done);
        if (!pb_tracee_read(self, address + done, text + done, length))
            break;
        if (memchr(text + done, '\0', length))
            return true;
    }
    return false;
}

static uint64_t spare_stack(const pb_tracee *self, size_t size)
{
    return (self->stack - RED_ZONE - size) & ~(uint64_t)15;
}

bool pb_tracee_replace_text(pb_tracee *self, int argument, const char *text)
{
    uint64_t address = spare_stack(self, strlen(text) + 1);
    if (!fetch_registers(self) || !pb_tracee_write(self, address, text, strlen(text) + 1))
        return false;
    ARGUMENT(self->registers, argument) = address;
    return set_registers(self->id, self->registers, false);
}

/* Only SIGKILL and SIGSTOP can come in between, since the others are blocked. */
static long await_result(pb_tracee *self)
{
    for (bool has_entered = false;;) {
        int status = 0;
        struct __ptrace_syscall_info info;
        if (trace(PTRACE_SYSCALL, self->id, 0, NULL) < 0 || waitpid(self->id, &status, __WALL) < 0)
            return -ESRCH;
        if (!WIFSTOPPED(status))
            return self->pending = status, -ESRCH;
        if (WSTOPSIG(status) == SIGSTOP && !(status >> 16))
            self->pending = status;
        if (WSTOPSIG(status) != (SIGTRAP | 0x80) ||
            trace(PTRACE_GET_SYSCALL_INFO, self->id, sizeof info, &info) < 0)
            continue;
        if (info.op == PTRACE_SYSCALL_INFO_EXIT && has_entered)
            return info.exit.rval;
        has_entered |= info.op == PTRACE_SYSCALL_INFO_ENTRY;
    }
}

/* The thread goes back by one instruction, and makes this call in place of its own. */
static long inject(pb_tracee *self, long call, uint64_t first, uint64_t second, uint64_t third)
{
    if (!self->has_injected) {
        if (!fetch_registers(self) ||
            trace(PTRACE_GETSIGMASK, self->id, sizeof self->signal_mask, &self->signal_mask) < 0)
            return -ESRCH;
        trace(PTRACE_SETSIGMASK, self->id, sizeof self->signal_mask, &(uint64_t){UINT64_MAX});
        self->has_injected = true;
    }
    struct user_regs_struct registers = self->registers;
    PROGRAM_COUNTER(registers) -= CALL_INSTRUCTION_BYTES;
    CALL_NUMBER(registers) = call;
    ARGUMENT(registers, 0) = first;
    ARGUMENT(registers, 1) = second;
    ARGUMENT(registers, 2) = third;
    return set_registers(self->id, registers, true) ? await_result(self) : -ESRCH;
}

typedef struct {
    struct msghdr header;
    struct sockaddr_un address;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
} envelope;

/* An abstract socket can be reached from inside a chroot. The kernel picks its name. */
static long pass_descriptor(pb_tracee *self, long socket_there, int fd)
{
    uint64_t there = spare_stack(self, sizeof(envelope)),
             address = there + offsetof(envelope, address);
    envelope own = {{.msg_namelen = sizeof own.address, .msg_controllen = sizeof own.control},
                    {AF_UNIX}};
    own.header.msg_control =
        (void *)(there + offsetof(envelope, control)); /* NOLINT(performance-no-int-to-ptr) */
    if (!pb_tracee_write(self, there, &own, sizeof own))
        return -EFAULT;
    long result = inject(self, SYS_bind, socket_there, address, sizeof(sa_family_t))
                      ?: inject(self, SYS_getsockname, socket_there, address,
                                there + offsetof(struct msghdr, msg_namelen));
    if (result < 0 || !pb_tracee_read(self, there, &own, offsetof(envelope, control)))
        return result ?: -EFAULT;
    own.header.msg_name = &own.address;
    own.header.msg_control = own.control;
    struct cmsghdr *rights = CMSG_FIRSTHDR(&own.header);
    *rights = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    PB_AUTO_CLOSE int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sendmsg(sender, &own.header, MSG_DONTWAIT) < 0)
        return -errno;
    if ((result = inject(self, SYS_recvmsg, socket_there, there, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) <
        0)
        return result;
    if (!pb_tracee_read(self, there, &own, sizeof own) || own.header.msg_flags & MSG_CTRUNC ||
        !own.header.msg_controllen)
        return -EMFILE;
    memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    return fd;
}

long pb_tracee_give_descriptor(pb_tracee *self, int fd, bool closes_on_exec)
{
    /* The socket takes the lowest free number, which an open must return. */
    long place = inject(self, SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (place < 0)
        return place;
    long received = pass_descriptor(self, place, fd);
    long result = received < 0
                      ? received
                      : inject(self, SYS_dup3, received, place, closes_on_exec ? O_CLOEXEC : 0);
    inject(self, SYS_close, received < 0 ? place : received, 0, 0);
    return result;
}

void pb_tracee_answer(pb_tracee *self, long result)
{
    if (!fetch_registers(self))
        return;
    RESULT(self->registers) = result;
    set_registers(self->id, self->registers, true);
    if (self->has_injected)
        trace(PTRACE_SETSIGMASK, self->id, sizeof self->signal_mask, &self->signal_mask);
}
