package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/agentfs-go/agentfs/policy"
)

// Networks are the values of net and --net.
var Networks = []string{"host", "private", "none"}

// PublishForms says what [ParsePublish] takes.
const PublishForms = "write HOST:INSIDE, such as 8080:3000, or one port for both"

// HasName reports whether the entry covers a name, which is in lower case, on a port.
func (h Host) HasName(name string, port uint16) bool {
	suffix, wild := strings.CutPrefix(h.Name, "*")
	matches := h.Name == name || wild && strings.HasSuffix(name, suffix)
	return matches && h.hasPort(port) && IsHostName(name)
}

// HasAddress reports whether the entry covers an address on a port.
func (h Host) HasAddress(address netip.Addr, port uint16) bool {
	return h.hasPort(port) && h.Range.Contains(address)
}

func (h Host) hasPort(port uint16) bool { return h.Port == 0 || h.Port == port }

// String returns the entry as [ParseHost] takes it.
func (h Host) String() string {
	text := h.Name
	switch {
	case text != "":
	case !h.Range.IsSingleIP():
		return h.Range.String()
	case h.Port != 0:
		return netip.AddrPortFrom(h.Range.Addr(), h.Port).String()
	default:
		return h.Range.Addr().String()
	}
	if h.Port != 0 {
		text += ":" + strconv.Itoa(int(h.Port))
	}
	return text
}

// ParsePort reads the number of a TCP port.
func ParsePort(text string) (uint16, error) {
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || number == 0 {
		return 0, fmt.Errorf("%.40q is not a port from 1 to 65535", text)
	}
	return uint16(number), nil
}

// ParsePublish reads an entry of publish.
func ParsePublish(text string) (host, inside uint16, err error) {
	hostText, insideText, both := strings.Cut(text, ":")
	if !both {
		insideText = hostText
	}
	if strings.Contains(insideText, ":") {
		return 0, 0, fmt.Errorf("%.40q has an address, but ports are published on 127.0.0.1 alone", text)
	}
	if host, err = ParsePort(hostText); err == nil {
		inside, err = ParsePort(insideText)
	}
	return host, inside, err
}

// Hosts reads entries of allow_host. Each may be several, with commas between, and @NAME stands for a profile's hosts.
func (c *Config) Hosts(entries ...string) ([]Host, error) {
	var hosts []Host
	for _, entry := range entries {
		for text := range strings.SplitSeq(entry, ",") {
			texts, err := c.expandHost(strings.TrimSpace(text))
			if err != nil {
				return nil, err
			}
			for _, text := range texts {
				host, err := ParseHost(text)
				if err != nil {
					return nil, err
				}
				hosts = append(hosts, host)
			}
		}
	}
	return hosts, nil
}

func (c *Config) expandHost(text string) ([]string, error) {
	name, isProfile := strings.CutPrefix(text, "@")
	if !isProfile {
		return []string{text}, nil
	}
	profiles, err := c.AllProfiles()
	if hosts := profiles[name].Hosts; len(hosts) > 0 || err != nil {
		return hosts, err
	}
	var known []string
	for name, profile := range profiles {
		if len(profile.Hosts) > 0 {
			known = append(known, "@"+name)
		}
	}
	slices.Sort(known)
	return nil, fmt.Errorf("%.40q is not a profile with hosts, as %s are", text, strings.Join(known, ", "))
}

func (s Sandbox) checkNetwork(doc *policy.Document, table string) error {
	if s.Net != "" && !slices.Contains(Networks, s.Net) {
		const fix = `write "host", "private" or "none"; to allow some hosts, list them in allow_host`
		return doc.Fault(table+"net", fmt.Sprintf("unknown network %.40q", s.Net), fix)
	}
	for i, port := range s.HostPort {
		if _, err := ParsePort(strconv.Itoa(port)); err != nil {
			return doc.Fault(fmt.Sprint(table, "host_port.", i), err.Error(), "write host_port = [5432]")
		}
	}
	for i, text := range s.Publish {
		if _, _, err := ParsePublish(text); err != nil {
			return doc.Fault(fmt.Sprint(table, "publish.", i), err.Error(), PublishForms)
		}
	}
	return checkHosts(doc, table+"allow_host", s.AllowHost, true)
}

// checkHosts takes a profile's name on trust: another table may define it.
func checkHosts(doc *policy.Document, key string, hosts []string, mayNameProfile bool) error {
	for i, host := range hosts {
		if mayNameProfile && strings.HasPrefix(host, "@") {
			continue
		}
		if _, err := ParseHost(host); err != nil {
			return doc.Fault(fmt.Sprint(key, ".", i), err.Error(), HostForms)
		}
	}
	return nil
}
