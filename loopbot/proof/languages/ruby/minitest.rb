# usage: ruby minitest.rb REPORT [FILE...]
# Runs these test files, or all under test/, less the tests in $LOOPBOT_LEAVE_OUT, and writes JUnit XML.
require "minitest"

module Loopbot
  REPORT = File.expand_path(ARGV.shift)
  ROOT = "#{Dir.pwd}/"
  LISTED = ENV["LOOPBOT_LEAVE_OUT"]
  LEFT_OUT = LISTED ? File.readlines(LISTED, chomp: true, encoding: "UTF-8") : []

  # A spec's tests are numbered, so one more would rename all that follow it.
  def self.name_of(file, owner, title)
    ["#{file.delete_prefix(ROOT)}::#{owner}", title.sub(/\Atest_\d{4}_/, "")]
  end

  module Skipping
    def before_setup
      super
      skip if LEFT_OUT.include?(Loopbot.name_of(method(name).source_location[0], self.class.name, name).join("::"))
    end
  end

  module Reporting
    def record(result)
      (@results ||= []) << result
      super
    end

    def report
      super
      File.write(REPORT, "<testsuite>#{(@results || []).map { |result| as_xml(result) }.join("\n")}</testsuite>")
    end

    def as_xml(result)
      owner, title = Loopbot.name_of(result.source_location[0], result.klass, result.name)
      said = result.failures.map { |failure| "#{failure.message}\n#{failure.location}" }.join("\n")
      failure = "<failure>#{said.dup.force_encoding("UTF-8").scrub.encode(xml: :text)}</failure>"
      ending = result.skipped? ? "<skipped/>" : result.passed? ? "" : failure
      "<testcase classname=#{owner.encode(xml: :attr)} name=#{title.encode(xml: :attr)}>#{ending}</testcase>"
    end
  end
end

Minitest::Test.prepend(Loopbot::Skipping)
Minitest::CompositeReporter.prepend(Loopbot::Reporting)
files = ARGV.empty? ? Dir["test/**/{*_test,test_*}.rb"].grep_v(%r{\Atest/(system|dummy|fixtures)/}).sort : ARGV.slice!(0..)
files.each { |file| require File.expand_path(file) }
require "minitest/autorun"
