/* With LD_PRELOAD, lets the SQLite files in the working folder take 4 MiB together, and then fails as a full disk does. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define CAPACITY (4 << 20)

static off64_t size_of(const char *name) {
    struct stat64 file;
    return stat64(name, &file) == 0 ? file.st_size : 0;
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t length, off64_t offset) {
    struct stat64 file;
    if (fstat64(descriptor, &file) == 0) {
        off64_t growth = offset + (off64_t)length - file.st_size;
        if (growth > 0 && size_of("bcs.db") + size_of("bcs.db-wal") + growth > CAPACITY) {
            errno = ENOSPC;
            return -1;
        }
    }
    struct iovec part = {(void *)bytes, length};
    return pwritev64(descriptor, &part, 1, offset);
}
