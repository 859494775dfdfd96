# Has RSpec skip the examples in $LOOPBOT_LEAVE_OUT.
left_out = File.readlines(ENV.fetch("LOOPBOT_LEAVE_OUT"), chomp: true, encoding: "UTF-8")

RSpec.configure do |config|
  config.prepend_before do |example|
    file = example.id.sub(/\[[\d:]*\]\z/, "").delete_prefix("./")
    skip if left_out.include?("#{file}::#{example.full_description}")
  end
end
