xquery version "1.0-ml";
module namespace plugin = "http://marklogic.com/data-hub/plugins";

import module namespace dhf = "http://marklogic.com/dhf" at "/data-hub/4/dhf.xqy";
import module namespace parts = "http://marklogic.com/data-hub/plugins" at "parts.xqy";

declare option xdmp:mapping "false";

declare function plugin:main($id as xs:string, $options as map:map) {
  let $content := dhf:run(dhf:content-context(), function() { parts:create-content($id, $options) })
  let $headers := dhf:run(dhf:headers-context($content), function() { parts:create-headers($id, $content, $options) })
  let $triples := dhf:run(dhf:triples-context($content, $headers), function() {
    parts:create-triples($id, $content, $headers, $options)
  })
  let $envelope := dhf:make-envelope($content, $headers, $triples, map:get($options, "dataFormat"))
  return dhf:run-writer(xdmp:function(xs:QName("parts:write")), $id, $envelope, $options)
};
