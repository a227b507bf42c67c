// A library that commands preload under Debian 12's gVisor, whose faults stop ordinary programs: its `stat`
// calls refuse AT_NO_AUTOMOUNT, which `ls` passes; `read` and `write` do not wait for a socket; and its
// terminals know no TCSAFLUSH. The library names no C library, and calls only what glibc and musl both have.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <sys/ioctl.h>
#include <termios.h>
#include <cerrno>
#include <cstdlib>

#pragma GCC visibility push(default)
long mended_statx(int folder, const char* path, int flags, unsigned mask, void* status) asm("statx");
long mended_fstatat(int folder, const char* path, void* status, int flags) asm("fstatat");
long mended_fstatat64(int folder, const char* path, void* status, int flags) asm("fstatat64");
ssize_t mended_read(int fd, void* into, size_t size) asm("read");
ssize_t mended_checked_read(int fd, void* into, size_t size, size_t room) asm("__read_chk");
ssize_t mended_write(int fd, void* from, size_t size) asm("write");
int mended_tcsetattr(int fd, int when, const termios* modes) asm("tcsetattr");
#pragma GCC visibility pop

namespace {

/// `recv` and `send` wait as they should.
template <class Call>
ssize_t or_as_socket(ssize_t done, Call call) {
  if (done >= 0 || errno != EAGAIN) return done;
  done = call();
  if (done < 0 && errno == ENOTSOCK) errno = EAGAIN;
  return done;
}

}  // namespace

long mended_statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  return syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

long mended_fstatat(int folder, const char* path, void* status, int flags) {
  return syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT);
}

long mended_fstatat64(int folder, const char* path, void* status, int flags) {
  return mended_fstatat(folder, path, status, flags);
}

// Through `readv` and `writev`, in which a thread can be cancelled.
ssize_t mended_read(int fd, void* into, size_t size) {
  const iovec piece{into, size};
  return or_as_socket(readv(fd, &piece, 1), [&] { return recv(fd, into, size, 0); });
}

ssize_t mended_checked_read(int fd, void* into, size_t size, size_t room) {
  if (size > room) abort();
  return mended_read(fd, into, size);
}

ssize_t mended_write(int fd, void* from, size_t size) {
  if (size == 0) return 0;  // As `skip_empty_writes` has it.
  const iovec piece{from, size};
  return or_as_socket(writev(fd, &piece, 1), [&] { return send(fd, from, size, 0); });
}

// The kernel's `termios` is the start of the C library's.
int mended_tcsetattr(int fd, int when, const termios* modes) {
  return ioctl(fd, when == TCSANOW ? TCSETS : TCSETSW, modes);
}
