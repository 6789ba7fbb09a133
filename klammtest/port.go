package klammtest

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
)

// reservePort returns a free loopback address. On Linux, a socket that is bound
// but does not listen keeps the port from other tests while its node is down,
// and still lets the node listen and connections be refused. Other systems allow
// neither, so there the port is only likely to stay free.
func reservePort(tb testing.TB) (string, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return "", err
	}
	release := func() { _ = syscall.Close(fd) } // Nothing was written.
	if runtime.GOOS == "linux" {
		tb.Cleanup(release)
	} else {
		defer release()
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return "", err
	}
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return "", err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port), nil
}
