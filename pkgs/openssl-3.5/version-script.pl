# Print the linker's version script for a library, from its list of public symbols.
use strict;
use warnings;

my ($list) = grep { /\.num$/ } @ARGV;
open my $lines, '<', $list or die "$list: $!";

my %symbols;
while (<$lines>) {
    my ($symbol, undef, $version, $status) = split;
    push @{ $symbols{ $version =~ tr/_/./r } }, $symbol if $status =~ /^EXIST/;
}

my $previous = '';
for my $version (sort keys %symbols) {
    print "OPENSSL_$version {\n  global:\n", map { "    $_;\n" } @{ $symbols{$version} };
    print $previous ? "} $previous;\n" : "  local: *;\n};\n";
    $previous = "OPENSSL_$version";
}
