package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/klamm-io/klamm/internal/admin"
)

// connectionGroup marks the flags that help pages list apart.
const connectionGroup = "klamm-connection"

// securityFlags say how a command proves who it is, and whom it trusts.
type securityFlags struct {
	// cmd is the command that declares the flags, which has the streams to ask on.
	cmd *cobra.Command

	profile, file string
	properties    []string

	tls           bool
	ca, cert, key string

	mechanism, user, tokenID string
	password                 secretSource
	tokenFile, oauthURL      string
	oauthScope               string
	keytab, service          string

	// resolved is kept, so that a command that connects twice asks once.
	resolved *access
}

func (f *securityFlags) register(cmd *cobra.Command) {
	f.cmd, f.password = cmd, secretSource{flag: "password-file", variable: "KLAMM_PASSWORD"}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&f.profile, "profile", "", "use the settings saved under this `name` (or KLAMM_PROFILE)")
	flags.StringVar(&f.file, "command-config", "", "use a Kafka client's properties `file`")
	flags.StringArrayVar(&f.properties, "command-property", nil, "set one such property, as `key=value`")
	flags.BoolVar(&f.tls, "tls", false, "use TLS, as the other --tls flags imply")
	flags.StringVar(&f.ca, "tls-ca", "", "trust this PEM `file`, not the system's authorities")
	flags.StringVar(&f.cert, "tls-cert", "", "show the client certificate in this PEM `file`")
	flags.StringVar(&f.key, "tls-key", "", "its key, if in a `file` of its own")
	flags.StringVar(&f.mechanism, "sasl", "", "`mechanism`: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or GSSAPI")
	flags.StringVar(&f.user, "user", "", "log in under this `name`, by SCRAM-SHA-512 unless told otherwise")
	flags.StringVar(&f.password.path, f.password.flag, "", "read the password from this `file` (or KLAMM_PASSWORD, or a prompt)")
	flags.StringVar(&f.tokenID, "token-id", "", "log in by this delegation token's `id`; the password is its HMAC")
	flags.StringVar(&f.tokenFile, "oauth-token-file", "", "log in by the bearer token in this `file`")
	flags.StringVar(&f.oauthURL, "oauth-url", "", "get one from this `URL`, with --user and the password as client id and secret")
	flags.StringVar(&f.oauthScope, "oauth-scope", "", "the `scope` to ask for there")
	flags.StringVar(&f.keytab, "kerberos-keytab", "", "log in as --user from this `file`, not from the ticket cache")
	flags.StringVar(&f.service, "kerberos-service", "", "the brokers' service `name` (default kafka)")
	flags.VisitAll(func(flag *pflag.Flag) { flag.Annotations = map[string][]string{connectionGroup: nil} })
	cmd.PersistentFlags().AddFlagSet(flags)
}

func (f *securityFlags) given(flag string) bool { return f.cmd.PersistentFlags().Changed(flag) }

// eachGiven visits the connection flags that are on the command line.
func (f *securityFlags) eachGiven(visit func(*pflag.Flag)) {
	f.cmd.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if _, grouped := flag.Annotations[connectionGroup]; grouped && flag.Changed {
			visit(flag)
		}
	})
}

func (f *securityFlags) check() (err error) {
	f.eachGiven(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = usagef("--%s is empty", flag.Name)
		}
	})
	for _, pair := range [][2]string{{"profile", "command-config"}, {"user", "token-id"}, {"oauth-url", "oauth-token-file"}, {"user", "oauth-token-file"}} {
		if f.given(pair[0]) && f.given(pair[1]) {
			err = usagef("--%s and --%s cannot be used together", pair[0], pair[1])
		}
	}
	if f.key != "" && f.cert == "" {
		err = usagef("--tls-key needs --tls-cert")
	}
	if f.mechanism != "" {
		err = cmp.Or(err, oneOf("sasl", []string{f.mechanism}, mechanismPlain, mechanismScram256, mechanismScram512, mechanismOAuth, mechanismKerberos))
	}
	return err
}

// repeat returns the connection flags of this command line, for a command that is
// suggested. None of them holds a secret.
func (f *securityFlags) repeat() (text string) {
	f.eachGiven(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Name == "brokers" {
			text += " -b " + admin.ShellWord(strings.Join(values, ","))
			return
		}
		for _, value := range values {
			text += " --" + flag.Name + "=" + admin.ShellWord(value)
		}
	})
	return text
}
