package sandbox

import "github.com/agentfs-go/agentfs/ctl"

// The routes of the owner socket that serve a run.
const (
	// RouteConfig answers with the [ConfigFile] that a run is to be planned from.
	RouteConfig = "/v1/run/config"
	// RouteRun takes a [Request], answers with a [Grant], and holds what it granted until the
	// caller hangs up. It then ends with a [Parting].
	RouteRun = "/v1/run"
	// RouteRefused takes a [Refusal] for the log.
	RouteRefused = "/v1/run/refused"
	// RouteEvent takes a ctl.Event of a secret's for the log.
	RouteEvent = "/v1/run/event"
	// RoutePorts takes a [Published].
	RoutePorts = "/v1/run/ports"
	// RouteEnded takes an [Ending] for the log.
	RouteEnded = "/v1/run/ended"
)

// ConfigFile says which config a daemon is under.
type ConfigFile struct {
	Path   []byte `json:"path"`   // empty if it has none; it need not be UTF-8
	Chosen bool   `json:"chosen"` // by --config
}

// Request asks the daemon to prepare the views for one run. Its paths are real and absolute.
type Request struct {
	Command string `json:"command"` // for the log
	Home    string `json:"home"`
	GitDir  string `json:"git_dir,omitempty"`
	Offline bool   `json:"offline,omitempty"` // tools must not call a model
	// Reach says what its network reaches. It travels as the query, since an earlier daemon refuses a new field.
	Reach Flags `json:"-"`
	// Cold asks for no warming, which takes an inotify instance and a tenth of the user's watches. Dozens of kept
	// sandboxes may be up at once.
	Cold bool `json:"-"`

	Hide       []string `json:"hide,omitempty"`
	Reveal     []string `json:"reveal,omitempty"` // shown although another run hides them, or their names are secrets'
	AllowWrite []string `json:"allow_write,omitempty"`
	Native     []string `json:"native,omitempty"`
	Keep       []string `json:"keep,omitempty"`
	Refuse     []string `json:"refuse,omitempty"` // as in config.Profile, like the next two
	Settings   []string `json:"settings,omitempty"`
	Databases  []string `json:"databases,omitempty"`

	// Copy, if set, asks for no mounts.
	Copy *CopyRequest `json:"copy,omitempty"`

	// Linked are the folders outside home that its dot entries link to. Each is a root, under home's rules.
	Linked []string `json:"linked,omitempty"`
	// Veil hides the host's files there, but for those in Unveil, and lets the command make its own.
	Veil   []string `json:"veil,omitempty"`
	Unveil []string `json:"unveil,omitempty"`
	// These files are shown through [RedactSettings] and [RedactScript].
	RedactSettings []string `json:"redact_settings,omitempty"`
	RedactScripts  []string `json:"redact_scripts,omitempty"`
	// Dotenvs are the files in home that the workspace's masked ones link to.
	Dotenvs []string `json:"dotenvs,omitempty"`
	// GitConfigs, in the workspace or its git directory, are shown through [RedactSettings].
	GitConfigs []string `json:"git_configs,omitempty"`
	// Decrypted are git-crypt's files. They are shown through [Blank], unless policy reveals one of CryptKeys.
	Decrypted []string `json:"decrypted,omitempty"`
	CryptKeys []string `json:"crypt_keys,omitempty"`
}

// Homes returns home, and then the folders that it links to.
func (r *Request) Homes() []string { return append([]string{r.Home}, r.Linked...) }

// Grant says where the daemon has put what a run needs.
type Grant struct {
	Workspace string   `json:"workspace"` // where its view is mounted
	Views     []Folder `json:"views"`     // of the other roots
	Native    []Folder `json:"native,omitempty"`
	Socket    string   `json:"socket"`
	Resumes   string   `json:"resumes,omitempty"` // the changes that the overlay already holds
	Warnings  []string `json:"warnings,omitempty"`
	// Config is the one in force. The first release leaves it out.
	Config *ConfigFile `json:"config,omitempty"`
	// ID is for the run's Ending. It is 0 from a daemon that takes none.
	ID int64 `json:"id,omitempty"`
	// Copy is set if the request's was.
	Copy *CopyGrant `json:"copy,omitempty"`
}

// Ending is how a run's command ended.
type Ending struct {
	ID     int64 `json:"id"`
	Status int   `json:"status"`
}

// Published has all the ports that a run has published now.
type Published struct {
	ID    int64      `json:"id"`
	Ports []ctl.Port `json:"ports"`
}

// Folder is a folder of the host, and where the sandbox is to show it.
type Folder struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

// Parting is the daemon's last word on a run.
type Parting struct {
	Warnings []string `json:"warnings,omitempty"`
}

// Refusal is a connection that the proxy did not make.
type Refusal struct {
	Target string `json:"target"`
	Why    string `json:"why"`
}
