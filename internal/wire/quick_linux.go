//go:build !race

package wire

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxQuickBytes keeps a call short, since the runtime cannot interrupt it.
const maxQuickBytes = 16 << 10

// quickSocket makes small reads and writes without telling the scheduler, which
// is safe because the socket never blocks. Told, the scheduler wakes its monitor
// thread and often hands the processor to another, which adds a tenth to the
// cost of a small request.
//
// The race detector learns of the order between a write and a read only through
// package syscall, so a build with it does without this.
type quickSocket struct {
	net.Conn
	raw syscall.RawConn
	// One goroutine may read while another writes.
	in, out transfer
	// Bound once, since a method value allocates.
	receive func(fd uintptr) (done bool)
	send    func(fd uintptr)
}

type transfer struct {
	p     []byte
	flags uintptr
	n     int
	errno syscall.Errno
}

func (t *transfer) call(number, fd uintptr) {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		var n uintptr
		n, _, t.errno = unix.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&t.p[0])), uintptr(len(t.p)), t.flags, 0, 0)
		t.n = max(int(n), 0)
	}
}

func newQuickSocket(socket net.Conn) *quickSocket {
	q := &quickSocket{Conn: socket}
	if tcp, ok := socket.(*net.TCPConn); ok {
		q.raw, _ = tcp.SyscallConn() // Without it, every call takes the ordinary way.
	}
	q.receive = func(fd uintptr) bool {
		q.in.call(unix.SYS_RECVFROM, fd)
		return q.in.errno != syscall.EAGAIN
	}
	q.send = func(fd uintptr) { q.out.call(unix.SYS_SENDTO, fd) }
	return q
}

func (q *quickSocket) Read(p []byte) (int, error) {
	if q.raw == nil || len(p) == 0 || len(p) > maxQuickBytes {
		return q.Conn.Read(p)
	}
	q.in.p = p
	err := q.raw.Read(q.receive)
	switch q.in.p = nil; {
	case err != nil:
		return 0, err
	case q.in.errno != 0:
		return 0, os.NewSyscallError("recvfrom", q.in.errno)
	case q.in.n == 0:
		return 0, io.EOF
	}
	return q.in.n, nil
}

// offer writes what the socket takes at once, and so needs no deadline. It
// leaves any fault for an ordinary write to meet. If more follows at once, p
// shares a packet with it.
func (q *quickSocket) offer(p []byte, more bool) int {
	if q.raw == nil || len(p) == 0 || len(p) > maxQuickBytes {
		return 0
	}
	q.out = transfer{p: p, flags: unix.MSG_NOSIGNAL}
	if more {
		q.out.flags |= unix.MSG_MORE
	}
	_ = q.raw.Control(q.send)
	q.out.p = nil
	return q.out.n
}
