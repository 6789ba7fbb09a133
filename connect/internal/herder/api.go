//go:build ignore

// These are the Herder's signatures, until its implementation replaces this file.

package herder

// Start waits for the cluster, reads the stores and returns; the group is joined in the background. ctx bounds only the start.
func Start(ctx context.Context, w *settings.Worker, c *catalog.Catalog, advertisedURL string, peers Peers, logger *slog.Logger) (*Herder, error)

// Close stops the tasks and leaves the group. Done is closed if the herder cannot go on, and Err then says why.
func (h *Herder) Close()
func (h *Herder) Done() <-chan struct{}
func (h *Herder) Err() error
func (h *Herder) ClusterID() string

// Health is nil once the worker has joined its group, and while it is in it.
func (h *Herder) Health(ctx context.Context) error

// SessionKey is a secret that all workers of the group share, with which Peers can sign calls. It is nil until there is one, and when standalone.
func (h *Herder) SessionKey(ctx context.Context) []byte

func (h *Herder) Connectors(ctx context.Context) []string
func (h *Herder) Info(ctx context.Context, name string) (ConnectorInfo, error)
func (h *Herder) Status(ctx context.Context, name string) (ConnectorStatus, error)
func (h *Herder) TaskStatus(ctx context.Context, id TaskID) (TaskStatus, error)
func (h *Herder) TaskConfigs(ctx context.Context, name string) ([]TaskInfo, error)
func (h *Herder) Topics(ctx context.Context, name string) ([]string, error)
func (h *Herder) ResetTopics(ctx context.Context, name string) error

// Create, Put and Patch set the config's "name", and refuse one that differs. In a patch, nil removes a key.
func (h *Herder) Create(ctx context.Context, name string, config map[string]string, initial Target) (ConnectorInfo, error)
func (h *Herder) Put(ctx context.Context, name string, config map[string]string) (_ ConnectorInfo, created bool, _ error)
func (h *Herder) Patch(ctx context.Context, name string, patch map[string]*string) (ConnectorInfo, error)
func (h *Herder) Delete(ctx context.Context, name string) error

// SetTarget pauses, resumes or stops. Like every write, it may return *ForwardError.
func (h *Herder) SetTarget(ctx context.Context, name string, target Target) error

// Restart returns the status with RESTARTING for what it restarts; with neither flag, REST answers 204 and drops it.
func (h *Herder) Restart(ctx context.Context, name string, includeTasks, onlyFailed bool) (ConnectorStatus, error)
func (h *Herder) RestartTask(ctx context.Context, id TaskID) error

func (h *Herder) Offsets(ctx context.Context, name string) ([]runner.Offset, error)
func (h *Herder) AlterOffsets(ctx context.Context, name string, offsets []runner.Offset) error
func (h *Herder) ResetOffsets(ctx context.Context, name string) error

// The leader's side of Peers.
func (h *Herder) PutTaskConfigs(ctx context.Context, name string, configs []map[string]string) error
func (h *Herder) Fence(ctx context.Context, name string) error
