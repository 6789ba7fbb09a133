package simdisk

import (
	"io/fs"
	"syscall"
)

// SetHook has hook called before every operation of a live mount; nil removes
// it. The hook runs on the caller's goroutine with no lock held, so it may
// sleep, block, use the disk, or call Kill or PowerCut.
//
// An error from the hook fails the operation, which then has no effect, except:
//
//   - A write stores a prefix of its bytes, of random length.
//   - A file sync marks its sectors clean, as Linux does. They still read back,
//     but no later sync makes them durable unless they are written again.
//   - A volume's sync does that to every file.
//   - A close still closes.
func (d *Disk) SetHook(hook func(Op) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hook = hook
}

// CutPowerAfter plans a PowerCut just before the nth mutating operation from
// now, which fails with ErrGone. The next one is the first. Zero cancels the plan.
func (d *Disk) CutPowerAfter(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.opsUntilCut = n
}

// FlipBit inverts one bit, 0 to 7, of the byte at offset, both in the cache and
// on the disk. It does not call the hook or change the modification time.
func (d *Disk) FlipBit(path string, offset int64, bit uint) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.root.find(path)
	switch {
	case err != nil:
	case n.isDir():
		err = syscall.EISDIR
	case offset < 0 || offset >= n.data.cached.size || bit > 7:
		err = syscall.EINVAL
	default:
		n.data.flip(offset, 1<<bit)
		return nil
	}
	return &fs.PathError{Op: "flipbit", Path: path, Err: err}
}

// steps are the parts of one operation. Each runs under the disk's lock.
type steps struct {
	usable func() error // Optional: refuses the operation outright.
	begin  func()       // Optional: runs before the hook.
	apply  func() error // Runs if the hook agrees.
	fail   func()       // Optional: runs if it does not.
}

// run takes one operation through the hook and the planned power cut.
func (m *mount) run(op Op, s steps) error {
	d := m.disk
	hook, err := m.begin(s)
	if err != nil {
		return op.wrap(err)
	}
	var fault error
	if hook != nil {
		fault = hook(op)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	// Anything may have happened while the lock was free.
	if err := m.admit(s); err != nil {
		return op.wrap(err)
	}
	if op.Kind.Mutates() && d.opsUntilCut > 0 {
		if d.opsUntilCut--; d.opsUntilCut == 0 {
			d.powerCut()
			return op.wrap(ErrGone)
		}
	}
	if fault == nil {
		return op.wrap(s.apply())
	}
	if s.fail != nil {
		s.fail()
	}
	return op.wrap(fault)
}

// begin starts an operation and returns the hook that it must pass.
func (m *mount) begin(s steps) (func(Op) error, error) {
	m.disk.mu.Lock()
	defer m.disk.mu.Unlock()
	if err := m.admit(s); err != nil {
		return nil, err
	}
	if s.begin != nil {
		s.begin()
	}
	return m.disk.hook, nil
}

func (m *mount) admit(s steps) error {
	if m.era != m.disk.era {
		return ErrGone
	}
	if s.usable != nil {
		return s.usable()
	}
	return nil
}
