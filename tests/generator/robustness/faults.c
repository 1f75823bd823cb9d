/* For LD_PRELOAD. Counts the calls that change files, and at call number $FAULT_AT does what $FAULT says:
 *   kill, stop   raises SIGKILL or SIGSTOP.
 *   full         fails that call and each later one that needs room, with ENOSPC.
 *   read-only    fails that call and each later one, with EROFS.
 * It names the call on standard error. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool fault_is(const char* kind) {
  const char* const fault = getenv("FAULT");
  return fault && strcmp(fault, kind) == 0;
}

static bool fails(const char* call, bool needs_room) {
  static long calls = 0;
  const char* const setting = getenv("FAULT_AT");
  if (!setting) return false;
  const long at = strtol(setting, NULL, 10);
  if (++calls < at) return false;
  if (calls == at) {
    dprintf(STDERR_FILENO, "fault at %s\n", call);
    if (fault_is("kill")) raise(SIGKILL);
    if (fault_is("stop")) raise(SIGSTOP);
  }
  errno = fault_is("full") ? ENOSPC : EROFS;
  return fault_is("read-only") || (fault_is("full") && needs_room);
}

static bool is_written_file(FILE* stream) {
  return fileno(stream) > STDERR_FILENO && (fcntl(fileno(stream), F_GETFL) & O_ACCMODE) != O_RDONLY;
}

FILE* fopen(const char* filename, const char* modes) {
  return modes[0] != 'r' && fails("fopen", true) ? NULL : REAL(fopen)(filename, modes);
}

/* The fault comes when half is on the disk. */
size_t fwrite(const void* ptr, size_t size, size_t n, FILE* s) {
  if (!is_written_file(s)) return REAL(fwrite)(ptr, size, n, s);
  const size_t half = size * n / 2;
  if (REAL(fwrite)(ptr, 1, half, s) != half || fflush(s) != 0 || fails("fwrite", true)) return 0;
  return REAL(fwrite)((const char*)ptr + half, size * n - half, 1, s) * n;
}

/* As on a network, where only closing tells that the rest found no room. */
int fclose(FILE* stream) {
  if (!is_written_file(stream) || !fails("fclose", true)) return REAL(fclose)(stream);
  const int error = errno;
  if (fflush(stream) != 0 || ftruncate(fileno(stream), ftell(stream) / 2) != 0) abort();
  REAL(fclose)(stream);
  errno = error;
  return EOF;
}

int mkdir(const char* path, mode_t mode) { return fails("mkdir", true) ? -1 : REAL(mkdir)(path, mode); }
int rename(const char* old, const char* new) { return fails("rename", true) ? -1 : REAL(rename)(old, new); }
int remove(const char* filename) { return fails("remove", false) ? -1 : REAL(remove)(filename); }
int unlink(const char* name) { return fails("unlink", false) ? -1 : REAL(unlink)(name); }
int rmdir(const char* path) { return fails("rmdir", false) ? -1 : REAL(rmdir)(path); }
